//! A crate's trait impls reach every program that links it, however indirectly. One of our
//! dependencies that let a standard type be compared with its own would keep these from compiling.

#[rt::test]
async fn comparisons_infer_as_they_do_without_the_runtime() {
    assert_eq!(6_u64, (1..=3).sum());
    assert_eq!(Vec::<usize>::new(), []);
    assert_eq!(1.5_f64, "1.5".parse().unwrap());
    assert_eq!(Some(7_i32), "7".parse().ok());
}

#[test]
fn one_builder_serves_a_program_that_imports_both_modules_whole() {
    use rt::runtime::*;
    use rt::task::*;

    let runtime = Builder::new_current_thread().build().unwrap();
    let named: TaskBuilder<'_> = rt::task::Builder::new().name("answer");
    assert_eq!(
        runtime.block_on(named.spawn_on(async { 42 }, runtime.handle()).unwrap()).unwrap(),
        42
    );
}
