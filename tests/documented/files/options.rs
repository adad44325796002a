//! The ways to open a file.

use std::io::ErrorKind::*;
use std::io::Result;

use tokio::fs::{self, File, OpenOptions};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};

use crate::setup::*;

/// By initials, with `n` for `create_new`.
fn options(flags: &str) -> OpenOptions {
    let (mut options, on) = (File::options(), |flag| flags.contains(flag));
    options.read(on('r')).write(on('w')).append(on('a'));
    options.truncate(on('t')).create(on('c')).create_new(on('n')).clone()
}

/// Whether it can be read, and whether it took "!".
async fn abilities(mut file: File) -> (bool, bool) {
    let reads = file.read(&mut [0]).await.is_ok();
    (reads, file.write_all(b"!").await.and(file.flush().await).is_ok())
}

#[tokio::test]
async fn each_option_does_what_it_says() -> Result<()> {
    for (flags, name, can, text) in [
        ("r", "file", (true, false), "text"),
        ("w", "file", (false, true), "!ext"),
        ("rw", "file", (true, true), "t!xt"),
        ("a", "file", (false, true), "text!"),
        ("wa", "file", (false, true), "text!"),
        ("ra", "file", (true, true), "text!"),
        ("wt", "file", (false, true), "!"),
        ("wc", "file", (false, true), "!ext"),
        ("ac", "new", (false, true), "!"),
        ("wn", "new", (false, true), "!"),
    ] {
        let folder = Folder::new();
        assert_eq!(abilities(options(flags).open(folder.at(name)).await?).await, can, "{flags}");
        assert_eq!(folder.text(name), text, "{flags}");
    }
    Ok(())
}

#[tokio::test]
async fn each_refusal_has_its_kind() -> Result<()> {
    let folder = Folder::new();
    #[cfg(unix)]
    fs::symlink("nowhere", folder.at("dangling")).await?;
    for (flags, name, kind) in [
        ("", "file", InvalidInput),
        ("rt", "file", InvalidInput),
        ("rc", "new", InvalidInput),
        ("rn", "new", InvalidInput),
        ("w", "new", NotFound),
        ("a", "new", NotFound),
        ("wc", "no/such", NotFound),
        ("wnct", "file", AlreadyExists),
        #[cfg(unix)]
        ("wn", "dangling", AlreadyExists),
        #[cfg(unix)]
        ("r", "file/below", NotADirectory),
    ] {
        fails(options(flags).open(folder.at(name)).await, kind);
    }
    fails(OpenOptions::default().open(folder.at("file")).await, InvalidInput);
    assert_eq!(folder.text("file"), "text");
    Ok(())
}

#[tokio::test]
async fn the_shorthands_open_as_stated() -> Result<()> {
    let folder = Folder::new();
    assert_eq!(abilities(File::open(folder.at("file")).await?).await, (true, false));
    assert_eq!(abilities(File::create(folder.at("file")).await?).await, (false, true));
    assert_eq!(abilities(File::create_new(folder.at("new")).await?).await, (true, true));
    fails(File::create_new(folder.at("new")).await, AlreadyExists);
    assert_eq!([folder.text("file"), folder.text("new")], ["!", "!"]);
    Ok(())
}

#[tokio::test]
async fn an_append_goes_to_the_end_and_takes_the_position_there() -> Result<()> {
    let folder = Folder::new();
    let mut file = options("ra").open(folder.at("file")).await?;
    file.rewind().await?;
    file.write_all(b"!").await?;
    assert_eq!((file.stream_position().await?, folder.text("file")), (5, "text!".into()));
    Ok(())
}

#[tokio::test]
#[cfg(unix)]
async fn modes_flags_and_stds_options_are_passed_on() -> Result<()> {
    let folder = Folder::new();
    options("wc").mode(0o400).open(folder.at("private")).await?;
    options("wc").open(folder.at("plain")).await?;
    let modes = ["private", "plain"].map(|name| mode(folder.at(name)));
    assert_eq!(modes, [0o400, mode(folder.at("file"))]);

    let mut flagged = options("r");
    fails(flagged.custom_flags(libc::O_DIRECTORY).open(folder.at("file")).await, NotADirectory);
    let file = flagged.custom_flags(libc::O_RDWR).open(folder.at("file")).await?;
    assert_eq!(abilities(file).await, (true, false));

    let converted = OpenOptions::from(std::fs::File::options().append(true).clone());
    assert_eq!(abilities(converted.open(folder.at("file")).await?).await, (false, true));
    Ok(())
}
