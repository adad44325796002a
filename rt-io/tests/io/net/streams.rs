//! What TCP and Unix streams both promise.

macro_rules! suite {
    ($name:ident, $pair:ident) => {
        mod $name {
            use std::io::ErrorKind::{BrokenPipe, WouldBlock};
            use std::io::{IoSlice, IoSliceMut};
            use std::pin::pin;
            use std::sync::Arc;

            use rt_core::spawn;
            use rt_io::io::{AsyncReadExt, AsyncWriteExt, Interest};
            use socket2::SockRef;

            use crate::probes::{$pair as pair, *};

            #[test]
            fn readiness_follows_the_buffers() {
                everywhere(async || {
                    // `b` is not the accepted end, which starts out readable.
                    let (b, a) = pair().await?;
                    assert_fails(b.try_read(&mut [0]), WouldBlock);
                    let ready = b.ready(Interest::READABLE | Interest::WRITABLE).await?;
                    assert!(ready.is_writable() && !ready.is_readable());

                    let mut left = fill(|buf| a.try_write(buf));
                    let mut buf = Vec::with_capacity(1 << 16);
                    while left > 0 {
                        b.readable().await?;
                        buf.clear();
                        left -= b.try_read_buf(&mut buf).unwrap_or(0);
                    }
                    a.writable().await?;
                    assert_eq!(a.try_write(b"a")?, 1);
                    Ok(())
                });
            }

            #[test]
            fn vectored_calls_take_any_number_of_slices() {
                everywhere(async || {
                    let (mut a, b) = pair().await?;
                    let mut slices = vec![IoSlice::new(&[]); 2000];
                    slices.extend([IoSlice::new(b"ab"); 2000]);
                    assert_eq!(a.write_vectored(&slices).await?, 2048);
                    let (mut first, mut second) = ([0; 3], [0; 2]);
                    let mut slices: Vec<_> = (0..2000).map(|_| IoSliceMut::new(&mut [])).collect();
                    slices.extend([IoSliceMut::new(&mut first), IoSliceMut::new(&mut second)]);
                    b.readable().await?;
                    assert_eq!(b.try_read_vectored(&mut slices)?, 5);
                    assert_eq!((&first, &second), (b"aba", b"ba"));
                    Ok(())
                });
            }

            #[test]
            fn a_short_read_does_not_hide_the_end() {
                everywhere(async || {
                    let (mut a, mut b) = pair().await?;
                    a.write_all(b"abc").await?;
                    a.shutdown().await?;
                    // Wine reports an end only once all before it has been read.
                    while !b.ready(Interest::READABLE).await?.is_read_closed() && !cfg!(rt_wine) {}
                    for expected in [3, 0, 0] {
                        assert_eq!(b.read(&mut [0; 8]).await?, expected);
                    }
                    let refusal = a.write(b"a").await.unwrap_err();
                    // That is `WSAESHUTDOWN`, to which some versions of Rust give no kind.
                    assert!(refusal.kind() == BrokenPipe || refusal.raw_os_error() == Some(10058));
                    b.write_all(b"z").await?;
                    assert_eq!(a.read_u8().await?, b'z');
                    Ok(())
                });
            }

            #[test]
            #[cfg(any(target_os = "linux", windows))]
            fn a_short_read_does_not_hide_what_follows_urgent_data() {
                everywhere(async || {
                    let (mut a, mut b) = pair().await?;
                    a.write_all(b"ab").await?;
                    SockRef::from(&a).send_out_of_band(b"!")?;
                    a.write_all(b"cd").await?;
                    #[cfg(target_os = "linux")]
                    b.ready(Interest::PRIORITY).await?;
                    let mut got = Vec::with_capacity(64);
                    while got.len() < 4 {
                        b.read_buf(&mut got).await?;
                    }
                    assert_eq!(got, b"abcd");
                    Ok(())
                });
            }

            #[test]
            fn an_empty_read_does_not_hide_data() {
                everywhere(async || {
                    let (mut a, mut b) = pair().await?;
                    a.write_all(b"a").await?;
                    b.readable().await?;
                    assert_eq!(b.read(&mut []).await?, 0);
                    assert_eq!(b.read_u8().await?, b'a');
                    Ok(())
                });
            }

            #[test]
            fn a_hang_up_wakes_the_reader_and_the_writer() {
                everywhere(async || {
                    let (a, b) = pair().await?;
                    let (mut reader, mut writer) = a.into_split();
                    let block = vec![0; 1 << 20];
                    let flood = async {
                        loop {
                            writer.write_all(&block).await?
                        }
                    };
                    let (mut read, mut flood) = (pin!(reader.read_u8()), pin!(flood));
                    let probes = [Probe::pending(read.as_mut()), Probe::pending(flood.as_mut())];
                    drop(b);
                    for probe in probes {
                        probe.woken().await;
                    }
                    let flooded: std::io::Result<()> = flood.await;
                    assert!(read.await.is_err() && flooded.is_err());
                    Ok(())
                });
            }

            #[test]
            fn halves_reunite_only_with_their_own() {
                everywhere(async || {
                    let (a, b) = pair().await?;
                    let ((a_read, a_write), (b_read, b_write)) = (a.into_split(), b.into_split());
                    let error = a_read.reunite(b_write).unwrap_err();
                    let mut a = a_write.reunite(error.0).unwrap();
                    let mut b = b_read.reunite(error.1).unwrap();
                    a.split().1.write_all(b"a").await?;
                    assert_eq!(b.split().0.read_u8().await?, b'a');
                    Ok(())
                });
            }

            #[test]
            fn a_dropped_write_half_ends_the_stream_and_a_forgotten_one_does_not() {
                everywhere(async || {
                    let (a, b) = pair().await?;
                    let ((a_read, a_write), (mut b_read, b_write)) =
                        (a.into_split(), b.into_split());
                    b_write.forget();
                    drop(a_write);
                    assert_eq!(b_read.read(&mut [0]).await?, 0);
                    assert_fails(a_read.try_read(&mut [0]), WouldBlock);
                    Ok(())
                });
            }

            #[test]
            fn a_callers_closure_runs_only_when_the_stream_is_ready() {
                everywhere(async || {
                    let (b, mut a) = pair().await?;
                    assert_fails(
                        b.try_io::<()>(Interest::READABLE, || panic!("early")),
                        WouldBlock,
                    );
                    let b = Arc::new(b);
                    let read = spawn(async move {
                        let recv = || std::io::Read::read(&mut &*SockRef::from(&*b), &mut [0; 8]);
                        b.async_io(Interest::READABLE, recv).await
                    });
                    a.write_all(b"abc").await?;
                    assert_eq!(read.await??, 3);
                    Ok(())
                });
            }

            /// Small buffers make both directions block all the time.
            #[test]
            fn reads_and_writes_from_different_workers_lose_no_wake_up() {
                const BYTES: usize = 400_000;
                let stress = |seed: u64| async move {
                    let (a, b) = pair().await?;
                    let mut tasks = rt_core::JoinSet::new();
                    for (end, seed) in [(a, 2 * seed), (b, 2 * seed + 1)] {
                        SockRef::from(&end).set_send_buffer_size(1)?;
                        let (mut reader, mut writer) = end.into_split();
                        let mut sizes = fastrand::Rng::with_seed(seed);
                        let mut room = sizes.fork();
                        let byte = |at: usize| (at % 251) as u8;
                        tasks.spawn(async move {
                            let (bytes, mut sent) = (Vec::from_iter((0..BYTES).map(byte)), 0);
                            while sent < BYTES {
                                let end = BYTES.min(sent + sizes.usize(1..3000));
                                sent += writer.write(&bytes[sent..end]).await.unwrap();
                            }
                        });
                        tasks.spawn(async move {
                            let (mut buf, mut got) = ([0; 3000], Vec::new());
                            loop {
                                match reader.read(&mut buf[..room.usize(1..3000)]).await.unwrap() {
                                    0 => break assert!(got.into_iter().eq((0..BYTES).map(byte))),
                                    count => got.extend_from_slice(&buf[..count]),
                                }
                            }
                        });
                    }
                    std::io::Result::Ok(tasks.join_all().await)
                };
                for runtime in [workers(2), workers(8)] {
                    runtime.block_on(futures::future::try_join_all((0..4).map(stress))).unwrap();
                }
            }
        }
    };
}

suite!(tcp, tcp_pair);
#[cfg(unix)]
suite!(unix, unix_pair);
