//! Lines and strings, and what becomes of bytes that are not UTF-8 or that an error follows.

use std::error::Error;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::str::Utf8Error;
use std::string::FromUtf8Error;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader, duplex};

use crate::mock::*;

#[track_caller]
fn invalid<E: Error + Send + Sync + 'static>(error: io::Error) -> E {
    assert_eq!(error.kind(), ErrorKind::InvalidData);
    error.downcast().unwrap()
}

#[tokio::test]
async fn text_is_appended_and_may_be_cut_within_a_character() {
    let reader = || mock([Give(b"\xc3"), Wait, INTERRUPT, Give(b"\xa9\r\nb")]);
    let mut text = String::from(">");
    assert_eq!((reader().read_to_string(&mut text).await.unwrap(), &*text), (5, ">é\r\nb"));

    let (mut reader, mut text) = (BufReader::new(reader()), String::from(">"));
    for (count, all) in [(4, ">é\r\n"), (1, ">é\r\nb"), (0, ">é\r\nb")] {
        assert_eq!((reader.read_line(&mut text).await.unwrap(), &*text), (count, all));
    }
}

#[tokio::test]
async fn bytes_that_are_not_utf8_leave_the_string_as_it_was() {
    for before in ["", "é>"] {
        let (mut reader, mut text) = (&b"ab\xff\nnext"[..], String::from(before));
        let errors =
            [{ reader }.read_to_string(&mut text).await, reader.read_line(&mut text).await];
        for error in errors {
            assert_eq!(invalid::<Utf8Error>(error.unwrap_err()).valid_up_to(), before.len() + 2);
        }
        assert_eq!((&*text, reader), (before, &b"next"[..]));
    }
}

#[tokio::test]
async fn a_line_that_is_not_utf8_is_in_the_error_and_the_next_one_follows() {
    let mut lines = b"a\xff\r\nb\n\xc3".lines();
    let bytes = |error| invalid::<FromUtf8Error>(error).into_bytes();
    assert_eq!(bytes(lines.next_line().await.unwrap_err()), b"a\xff");
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "b");
    assert_eq!(bytes(lines.next_line().await.unwrap_err()), b"\xc3");
    assert_eq!(lines.next_line().await.unwrap(), None);
}

#[tokio::test]
async fn a_readers_error_leaves_the_string_of_read_to_string_as_it_was() {
    for (before, part) in [("", &b"ab"[..]), (">", b"ab"), (">", b"a\xc3")] {
        let mut text = String::from(before);
        assert_broke(mock([Give(part), BREAK]).read_to_string(&mut text).await);
        assert_eq!(text, before);
    }
}

#[tokio::test]
async fn a_readers_error_leaves_read_line_the_part_before_it_if_that_is_utf8() {
    for (part, after) in [(&b"ab"[..], ">ab"), (b"a\xc3", ">")] {
        let mut text = String::from(">");
        assert_broke(BufReader::new(mock([Give(part), BREAK])).read_line(&mut text).await);
        assert_eq!(text, after);
    }
}

#[tokio::test]
async fn lines_lose_only_their_endings() {
    let mut lines = b"a\n\nb\r\n\r\r\nc\rd\ne\r".lines();
    for expected in ["a", "", "b", "\r", "c\rd", "e\r"] {
        assert_eq!(lines.next_line().await.unwrap().unwrap(), expected);
    }
    assert_eq!(lines.next_line().await.unwrap(), None);
}

#[tokio::test]
async fn part_of_a_line_survives_an_error_or_a_drop() {
    for last in [END, Give(b"\n")] {
        let steps = [Give(b"a\xc3"), BREAK, Give(b"\xa9"), Wait, INTERRUPT, last];
        let mut lines = BufReader::new(mock(steps)).lines();
        assert_broke(lines.next_line().await);
        assert!(waits(lines.next_line()));
        assert_eq!(lines.next_line().await.unwrap().unwrap(), "aé");
    }
}

#[tokio::test]
async fn lines_go_on_after_an_end_and_lend_their_reader() {
    let mut lines = BufReader::new(mock([END, Give(b"a\nbc")])).lines();
    assert_eq!(lines.next_line().await.unwrap(), None);
    assert_eq!(lines.next_line().await.unwrap().unwrap(), "a");
    assert_eq!(lines.get_ref().buffer(), b"bc");
    lines.get_mut().consume(1);
    assert_eq!(lines.into_inner().buffer(), b"c");
}

#[tokio::test]
async fn only_the_last_poll_for_a_line_or_a_segment_is_woken() {
    let (mut near, mut far) = duplex(8);
    let mut lines = BufReader::new(&mut far).lines();
    let mut poll = || Flag::left_with(poll_fn(|cx| Pin::new(&mut lines).poll_next_line(cx)));
    let flags = [poll(), poll()];
    near.write_all(b"a\n").await.unwrap();
    assert_eq!(flags.map(|flag| flag.is_woken()), [false, true]);

    let mut segments = BufReader::new(far).split(b'-');
    let mut poll = || Flag::left_with(poll_fn(|cx| Pin::new(&mut segments).poll_next_segment(cx)));
    let flags = [poll(), poll()];
    near.write_all(b"-").await.unwrap();
    assert_eq!(flags.map(|flag| flag.is_woken()), [false, true]);
}
