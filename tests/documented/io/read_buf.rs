//! The filled and initialized parts of a `ReadBuf`.

use std::mem::MaybeUninit;

use bytes::BufMut;
use tokio::io::ReadBuf;

/// The lengths that are filled, initialized and remaining.
fn parts(buf: &ReadBuf<'_>) -> [usize; 3] {
    [buf.filled().len(), buf.initialized().len(), buf.remaining()]
}

#[test]
fn filling_and_clearing_change_neither_the_bytes_nor_what_is_initialized() {
    let mut bytes = *b"abcd";
    let mut buf = ReadBuf::new(&mut bytes);
    assert_eq!((parts(&buf), buf.capacity()), ([0, 4, 4], 4));
    buf.advance(1);
    buf.advance(2);
    buf.filled_mut()[0] = b'x';
    buf.initialized_mut()[3] = b'y';
    assert_eq!(buf.filled(), b"xbc");
    buf.set_filled(1);
    assert_eq!(parts(&buf), [1, 4, 3]);
    buf.clear();
    assert_eq!((buf.filled(), &*buf.initialized().to_vec()), (&b""[..], &b"xbcy"[..]));
}

#[test]
fn only_bytes_that_were_uninitialized_are_zeroed() {
    let mut bytes = [MaybeUninit::new(9); 6];
    let mut buf = ReadBuf::uninit(&mut bytes);
    assert_eq!(parts(&buf), [0, 0, 6]);
    buf.put_slice(b"ab");
    buf.set_filled(1);
    assert_eq!(buf.initialize_unfilled_to(2), b"b\0");
    assert_eq!(buf.initialize_unfilled_to(0), b"");
    assert_eq!(parts(&buf), [1, 3, 5]);
    assert_eq!(buf.initialize_unfilled(), b"b\0\0\0\0");
}

#[test]
fn assume_init_counts_from_the_filled_part_and_never_shrinks() {
    let mut bytes = [MaybeUninit::uninit(); 4];
    let mut buf = ReadBuf::uninit(&mut bytes);
    buf.put_slice(b"a");
    // SAFETY: no byte is made uninitialized, and the two that are claimed are written first.
    unsafe {
        buf.unfilled_mut()[0].write(b'b');
        buf.inner_mut()[2].write(b'c');
        buf.assume_init(2);
        buf.assume_init(1);
    }
    assert_eq!((parts(&buf), buf.initialized()), ([1, 3, 3], &b"abc"[..]));
}

#[test]
fn take_lends_the_unfilled_bytes_and_does_not_advance() {
    let mut bytes = *b"abcd";
    let mut buf = ReadBuf::new(&mut bytes);
    buf.advance(1);
    assert_eq!([0, 2, 9].map(|most| buf.take(most).capacity()), [0, 2, 3]);
    buf.take(2).put_slice(b"xy");
    assert_eq!((buf.filled(), buf.initialized()), (&b"a"[..], &b"axyd"[..]));
}

#[test]
fn it_is_a_buf_mut() {
    let mut bytes = [MaybeUninit::uninit(); 4];
    let mut buf = ReadBuf::uninit(&mut bytes);
    buf.put_u16(0x6162);
    buf.put_bytes(b'c', 1);
    assert_eq!((parts(&buf), buf.filled()), ([3, 3, 1], &b"abc"[..]));
    assert_eq!((buf.remaining_mut(), buf.chunk_mut().len()), (1, 1));
}
