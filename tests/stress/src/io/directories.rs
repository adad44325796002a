//! Calls on a few paths, which collide often enough to meet most errors.

use std::fs::{Metadata, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use fastrand::Rng;
use tokio::fs::{self, DirBuilder, File};
use tokio::io;

use super::notes::{Bytes, note, one_of, outcome};
use super::random_bytes;
use super::scratch::Scratch;

const NAMES: [&str; 7] = ["a", "b", "c", "a/x", "a/y", "b/x", "a/x/z"];

pub async fn play(mut rng: Rng) {
    let (rng, scratch) = (&mut rng, Scratch::new());
    let root = std::fs::canonicalize(scratch.path("")).unwrap();
    let relative = |path: PathBuf| path.strip_prefix(&root).unwrap().to_owned();
    // Some have more entries than one job reads.
    for index in 0..if rng.u8(..4) == 0 { rng.u32(..150) } else { 0 } {
        std::fs::write(root.join(index.to_string()), "").unwrap();
    }
    for _ in 0..rng.u32(..60) {
        let names = [(); 2].map(|()| rng.choice(NAMES).unwrap());
        let ([path, other], bytes) = (names.map(|name| root.join(name)), random_bytes(rng, 14));
        let (recursive, mode) = (rng.bool(), 0o700 | rng.u32(..0o100));
        note(format_args!("with {names:?}"));
        one_of!(rng, outcome, {
            4 => fs::write(&path, &bytes).await,
            1 => fs::write(&path, "text").await,
            2 => fs::read(&path).await.map(Bytes),
            1 => fs::read_to_string(&path).await.map(Bytes),
            1 => File::create_new(&path).await.map(drop),
            3 => fs::create_dir(&path).await,
            2 => fs::create_dir_all(&path).await,
            1 => DirBuilder::new().recursive(recursive).mode(mode).create(&path).await,
            1 => fs::remove_file(&path).await,
            1 => fs::remove_dir(&path).await,
            1 => fs::remove_dir_all(&path).await,
            2 => fs::rename(&path, &other).await,
            2 => fs::copy(&path, &other).await,
            1 => fs::hard_link(&path, &other).await,
            2 => fs::symlink(&path, &other).await,
            1 => fs::read_link(&path).await.map(relative),
            1 => fs::canonicalize(&path).await.map(relative),
            1 => fs::try_exists(&path).await,
            2 => fs::metadata(&path).await.map(describe),
            1 => fs::symlink_metadata(&path).await.map(describe),
            1 => fs::set_permissions(&path, Permissions::from_mode(mode)).await,
            2 => list(&path).await,
        });
    }
    note(format_args!("at last: {}", outcome(list(&root).await)));
}

fn describe(metadata: Metadata) -> String {
    let file = metadata.is_file().then(|| (metadata.len(), metadata.nlink()));
    format!("{:o} {file:?}", metadata.mode())
}

async fn list(path: &Path) -> io::Result<Vec<String>> {
    let (mut entries, mut list) = (fs::read_dir(path).await?, Vec::new());
    while let Some(entry) = entries.next_entry().await? {
        let (name, metadata) = (entry.file_name(), entry.metadata().await?);
        assert_eq!((entry.path(), entry.ino()), (path.join(&name), metadata.ino()));
        assert_eq!(entry.file_type().await?, metadata.file_type());
        list.push(format!("{} {}", name.display(), describe(metadata)));
    }
    assert!(entries.next_entry().await?.is_none());
    list.sort();
    Ok(list)
}
