//! What TCP and Unix streams, and their halves, have in common.

macro_rules! suite {
    ($name:ident, $stream:ident, $pair:expr) => {
        mod $name {
            use std::future::poll_fn;
            use std::io::ErrorKind::{BrokenPipe, WouldBlock};
            use std::io::{Error, IoSlice, IoSliceMut, Read, Result};
            use std::pin::{Pin, pin};

            use tokio::io::{
                AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, Interest, ReadBuf,
            };
            use tokio::net::$stream;

            use crate::probes::*;

            #[tokio::test]
            async fn readiness_lasts_until_a_call_blocks() -> Result<()> {
                let (a, mut b) = $pair?;
                assert_fails(a.try_read(&mut [0]), WouldBlock);
                let ready = a.ready(Interest::READABLE | Interest::WRITABLE).await?;
                assert!(ready.is_writable() && !ready.is_readable());
                b.write_all(b"ab").await?;
                a.readable().await?;
                assert_eq!((a.try_read(&mut [])?, a.try_read(&mut [0; 8])?), (0, 2));
                assert!(poll_once(a.readable()).is_ready());
                assert_fails(a.try_read(&mut [0]), WouldBlock);
                assert!(poll_once(a.readable()).is_pending());

                let sent = fill(|buf| a.try_write(buf));
                assert_fails(a.try_write_vectored(&[IoSlice::new(b"a")]), WouldBlock);
                let probe = Probe::left_by(|cx| a.poll_write_ready(cx));
                b.read_exact(&mut vec![0; sent]).await?;
                probe.woken().await;
                assert_eq!(a.try_write(b"a")?, 1);
                Ok(())
            }

            #[tokio::test]
            async fn slices_and_growing_buffers_are_filled_in_order() -> Result<()> {
                let (mut a, b) = $pair?;
                assert!(a.is_write_vectored());
                assert_eq!((a.write(b"").await?, a.write_vectored(&[]).await?), (0, 0));
                assert_eq!(a.try_write_vectored(&[&b"ab"[..], b"", b"cde"].map(IoSlice::new))?, 5);
                b.readable().await?;
                let (mut first, mut second, mut rest) = ([0], [0; 2], b"_".to_vec());
                let mut slices = [IoSliceMut::new(&mut first), IoSliceMut::new(&mut second)];
                assert_eq!((b.try_read_vectored(&mut slices)?, b.try_read_buf(&mut rest)?), (3, 2));
                assert_eq!([&first[..], &second, &rest].concat(), b"abc_de");
                Ok(())
            }

            #[tokio::test]
            async fn shutdown_ends_one_direction_and_may_be_repeated() -> Result<()> {
                let (mut a, mut b) = $pair?;
                a.write_all(b"a").await.and(a.shutdown().await)?;
                let refusal = a.write(b"a").await.unwrap_err();
                // That is `WSAESHUTDOWN`, to which some versions of Rust give no kind.
                assert!(refusal.kind() == BrokenPipe || refusal.raw_os_error() == Some(10058));
                // Wine reports an end only once all before it has been read.
                while !b.ready(Interest::READABLE).await?.is_read_closed() && !cfg!(rt_wine) {
                    tokio::task::yield_now().await;
                }
                for count in [1, 0, 0] {
                    assert_eq!(b.read(&mut [0; 8]).await?, count);
                }
                assert_eq!(b.try_read(&mut [0])?, 0);
                b.write_all(b"z").await.and(b.shutdown().await)?;
                assert_eq!((a.read_u8().await?, a.read(&mut [0]).await?), (b'z', 0));
                // Windows reports only a reset in this way.
                #[cfg(unix)]
                while !a.ready(Interest::WRITABLE).await?.is_write_closed() {
                    tokio::task::yield_now().await;
                }
                a.flush().await.and(a.shutdown().await)
            }

            #[tokio::test]
            async fn every_future_is_woken_but_only_the_latest_poll_each_way() -> Result<()> {
                let (mut a, mut b) = $pair?;
                assert_fails(a.try_read(&mut [0]), WouldBlock);
                a.writable().await?;
                let sent = fill(|buf| a.try_write(buf));
                let early = [
                    Probe::left_by(|cx| {
                        Pin::new(&mut a).poll_read(cx, &mut ReadBuf::new(&mut [0]))
                    }),
                    Probe::left_by(|cx| Pin::new(&mut a).poll_write(cx, b"a")),
                ];
                let (mut one, mut other) = (pin!(a.readable()), pin!(a.readable()));
                let woken = [
                    Probe::pending(one.as_mut()),
                    Probe::pending(other.as_mut()),
                    Probe::left_by(|cx| a.poll_read_ready(cx)),
                    Probe::left_by(|cx| a.poll_write_ready(cx)),
                ];
                b.write_all(b"a").await.and(b.read_exact(&mut vec![0; sent]).await)?;
                for probe in woken {
                    probe.woken().await;
                }
                assert!(!early.iter().any(|probe| probe.is_woken()));
                poll_fn(|cx| a.poll_read_ready(cx)).await
            }

            #[tokio::test]
            async fn a_closure_runs_when_ready_and_its_would_block_clears_that() -> Result<()> {
                let (a, mut b) = $pair?;
                let mut twin = socket2::SockRef::from(&a).try_clone()?;
                // On Windows the mode is not copied.
                twin.set_nonblocking(true)?;
                let never = || -> Result<()> { panic!("it is not ready") };
                assert_fails(a.try_io(Interest::READABLE, never), WouldBlock);
                b.write_all(b"a").await?;
                assert_eq!(a.async_io(Interest::READABLE, || twin.read(&mut [0; 8])).await?, 1);
                let own = a.try_io::<()>(Interest::READABLE, || Err(Error::other("own")));
                assert_eq!(own.unwrap_err().to_string(), "own");
                assert_fails(a.try_io(Interest::READABLE, || twin.read(&mut [0])), WouldBlock);
                assert_fails(a.try_io(Interest::READABLE, never), WouldBlock);
                Ok(())
            }

            #[tokio::test]
            async fn one_yield_brings_what_the_peer_wrote() -> Result<()> {
                let (a, mut b) = $pair?;
                for _ in 0..20 {
                    assert_fails(a.try_read(&mut [0]), WouldBlock);
                    b.write_all(b"a").await?;
                    tokio::task::yield_now().await;
                    assert_eq!(a.try_read(&mut [0])?, 1);
                    // An answer acknowledges it, so TCP holds the next byte back for nothing.
                    a.try_write(b"a").and(b.read_u8().await)?;
                }
                Ok(())
            }

            #[tokio::test]
            async fn borrowed_halves_share_the_stream_and_end_nothing_when_dropped() -> Result<()> {
                let (mut a, mut b) = $pair?;
                let stream = &raw const a;
                let (reader, writer) = a.split();
                assert_eq!([reader.as_ref(), writer.as_ref()].map(std::ptr::from_ref), [stream; 2]);
                writer.writable().await.and(writer.try_write(b"a"))?;
                b.write_all(b"b").await.and(reader.readable().await)?;
                assert_eq!(reader.try_read(&mut [0; 8])?, 1);
                a.write_all(b"c").await.and(a.split().1.shutdown().await)?;
                assert_eq!(b.split().0.read_to_end(&mut Vec::new()).await?, 2);
                Ok(())
            }

            #[tokio::test]
            async fn a_dropped_write_half_ends_writing_and_a_forgotten_one_does_not() -> Result<()>
            {
                let (a, b) = $pair?;
                let ((mut a_read, a_write), (mut b_read, b_write)) =
                    (a.into_split(), b.into_split());
                b_write.forget();
                drop(a_write);
                assert_eq!(b_read.read(&mut [0]).await?, 0);
                assert!(poll_once(a_read.read_u8()).is_pending());
                drop(b_read);
                assert_eq!(a_read.read(&mut [0]).await?, 0);
                Ok(())
            }

            #[tokio::test]
            async fn halves_reunite_only_with_their_own() -> Result<()> {
                let (a, b) = $pair?;
                let ((a_read, a_write), (b_read, b_write)) = (a.into_split(), b.into_split());
                let error = a_read.reunite(b_write).unwrap_err();
                assert!(error.to_string().contains("halves"));
                assert!(std::error::Error::source(&error).is_none());
                a_write.reunite(error.0).unwrap().write_all(b"a").await?;
                assert_eq!(b_read.reunite(error.1).unwrap().read_u8().await?, b'a');
                Ok(())
            }

            #[tokio::test]
            async fn it_goes_to_std_non_blocking_and_comes_back() -> Result<()> {
                let (a, mut b) = $pair?;
                let (text, std) = (format!("{a:?}"), a.into_std()?);
                assert!(is_nonblocking(&std) && text == format!("{std:?}"));
                b.write_all(b"a").await?;
                let mut a = $stream::try_from(std)?;
                assert!(a.read_u8().await? == b'a' && a.take_error()?.is_none());
                Ok(())
            }

            #[test]
            fn it_fails_recognisably_once_its_runtime_is_gone() -> Result<()> {
                let runtime = tokio::runtime::Runtime::new()?;
                let (mut a, _b) = runtime.block_on(async { $pair })?;
                let probe = Probe::pending(pin!(a.read_u8()));
                drop(runtime);
                let errors = futures::executor::block_on(async {
                    [a.read_u8().await.map(drop), a.write_u8(0).await, a.readable().await]
                });
                let recognised =
                    |it: &Result<()>| it.as_ref().is_err_and(tokio::runtime::is_rt_shutdown_err);
                assert!(probe.is_woken() && errors.iter().all(recognised), "{errors:?}");
                Ok(())
            }
        }
    };
}

suite!(tcp, TcpStream, tcp_pair().await);
#[cfg(unix)]
suite!(unix, UnixStream, UnixStream::pair());
