//! Named pipes.

use std::future::poll_fn;
use std::io::ErrorKind::{BrokenPipe, NotFound, PermissionDenied, WouldBlock};
use std::io::{IoSlice, IoSliceMut, Result};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, IntoRawHandle};
use std::pin::pin;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt, Interest};
use tokio::net::windows::named_pipe::*;
use windows_sys::Win32::Foundation::{ERROR_PIPE_BUSY, GetHandleInformation, HANDLE_FLAG_INHERIT};
use windows_sys::Win32::Security::SECURITY_ATTRIBUTES;
use windows_sys::Win32::Storage::FileSystem::FILE_FLAG_OVERLAPPED;

use crate::probes::*;

fn new_name() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    format!(r"\\.\pipe\rt-documented-{}-{}", std::process::id(), COUNT.fetch_add(1, SeqCst))
}

async fn pair(mode: PipeMode) -> Result<(NamedPipeServer, NamedPipeClient)> {
    let name = new_name();
    let server = ServerOptions::new().pipe_mode(mode).create(&name)?;
    let client = ClientOptions::new().pipe_mode(mode).open(&name)?;
    server.connect().await.map(|()| (server, client))
}

#[tokio::test]
async fn connect_waits_for_a_client_and_is_cancel_safe() -> Result<()> {
    let name = new_name();
    assert_fails(ClientOptions::default().open(&name), NotFound);
    let mut server = ServerOptions::default().create(&name)?;
    assert!(poll_once(server.connect()).is_pending());
    let mut client = {
        let mut connect = pin!(server.connect());
        let probe = Probe::pending(connect.as_mut());
        let client = ClientOptions::new().open(&name)?;
        probe.woken().await;
        client
    };
    server.connect().await.and(server.connect().await)?;
    client.write_u8(1).await.and(server.write_u8(2).await)?;
    assert_eq!((server.read_u8().await?, client.read_u8().await?), (1, 2));
    Ok(())
}

#[tokio::test]
async fn an_instance_serves_one_client_and_after_disconnect_the_next() -> Result<()> {
    let name = new_name();
    let mut server = ServerOptions::new().create(&name)?;
    for byte in 0..3 {
        let open = async { ClientOptions::new().open(&name) };
        let ((), mut client) = futures::future::try_join(server.connect(), open).await?;
        let refusal = ClientOptions::new().open(&name).unwrap_err();
        assert_eq!(refusal.raw_os_error(), Some(ERROR_PIPE_BUSY as i32));
        client.write_all(&[byte, 9]).await?;
        assert_eq!(server.read_u8().await?, byte);
        server.disconnect()?;
        assert!(client.read_u8().await.is_err());
    }
    Ok(())
}

#[tokio::test]
async fn a_drop_is_the_end_after_all_that_was_written() -> Result<()> {
    let ((mut server, mut client), sent) = (pair(PipeMode::Byte).await?, vec![7; 1 << 20]);
    server.write_all(&sent).await.and(server.flush().await).and(server.shutdown().await)?;
    drop(server);
    let mut got = Vec::new();
    client.read_to_end(&mut got).await?;
    assert!(got == sent && client.read(&mut [0]).await? == 0);
    assert_fails(client.write_u8(0).await, BrokenPipe);
    Ok(())
}

#[tokio::test]
async fn readiness_lasts_until_a_call_blocks() -> Result<()> {
    let (server, client) = pair(PipeMode::Byte).await?;
    assert_fails(server.try_read(&mut [0]), WouldBlock);
    let ready = server.ready(Interest::READABLE | Interest::WRITABLE).await?;
    assert!(ready.is_writable() && !ready.is_readable());
    poll_fn(|cx| client.poll_write_ready(cx)).await?;
    assert_eq!(client.try_write_vectored(&[&b""[..], b"abcd"].map(IoSlice::new))?, 4);
    poll_fn(|cx| server.poll_read_ready(cx)).await?;
    let (mut first, mut second, mut rest) = ([0], [0], Vec::new());
    server.try_read(&mut first)?;
    server.try_read_vectored(&mut [IoSliceMut::new(&mut second)])?;
    server.try_read_buf(&mut rest)?;
    assert_eq!([&first[..], &second, &rest].concat(), b"abcd");
    assert_eq!(server.async_io(Interest::READABLE, || Ok(7)).await?, 7);
    assert_fails(server.try_read(&mut [0]), WouldBlock);
    assert_fails(server.try_io::<()>(Interest::READABLE, || panic!("not ready")), WouldBlock);
    assert!(poll_once(server.readable()).is_pending());
    Ok(())
}

#[tokio::test]
async fn no_read_goes_past_the_end_of_a_message() -> Result<()> {
    let (mut server, mut client) = pair(PipeMode::Message).await?;
    for message in [&b"abc"[..], b"de", b"f"] {
        server.write_all(message).await?;
    }
    for (room, count) in [(2, 2), (9, 1), (9, 2), (9, 1)] {
        assert_eq!(client.read(&mut vec![0; room]).await?, count);
    }
    Ok(())
}

#[tokio::test]
async fn info_tells_what_the_server_chose() -> Result<()> {
    let (name, mut options) = (new_name(), ServerOptions::new());
    let plain = options.create(new_name())?.info()?;
    let unlimited = if cfg!(rt_wine) { u32::MAX } else { 255 };
    assert_eq!(
        (plain.mode, plain.max_instances, plain.in_buffer_size),
        (PipeMode::Byte, unlimited, 65536)
    );
    options
        .pipe_mode(PipeMode::Message)
        .max_instances(5)
        .in_buffer_size(4096)
        .out_buffer_size(8192);
    let (server, client) = (options.create(&name)?, ClientOptions::new().open(&name)?);
    let (ours, theirs) = (server.info()?, client.info()?);
    assert_eq!(
        (ours.end, ours.in_buffer_size, ours.out_buffer_size),
        (PipeEnd::Server, 4096, 8192)
    );
    assert_eq!(
        (theirs.end, theirs.mode, theirs.max_instances),
        (PipeEnd::Client, PipeMode::Message, 5)
    );
    Ok(())
}

#[tokio::test]
async fn instances_are_limited() -> Result<()> {
    let (name, mut options) = (new_name(), ServerOptions::new());
    let _both = (options.max_instances(2).create(&name)?, options.create(&name)?);
    assert_eq!(options.create(&name).unwrap_err().raw_os_error(), Some(ERROR_PIPE_BUSY as i32));
    options.max_instances(254);
    assert!(std::panic::catch_unwind(|| _ = ServerOptions::new().max_instances(255)).is_err());
    Ok(())
}

#[tokio::test]
#[cfg_attr(rt_wine, ignore = "Wine ignores the flag")]
async fn only_one_instance_can_be_the_first() -> Result<()> {
    let (name, mut options) = (new_name(), ServerOptions::new());
    let _first = options.first_pipe_instance(true).write_owner(false).create(&name)?;
    assert_fails(options.create(&name), PermissionDenied);
    options.first_pipe_instance(false).create(&name).map(drop)
}

#[tokio::test]
async fn a_pipe_may_go_only_one_way() -> Result<()> {
    let (outbound, inbound) = (new_name(), new_name());
    let mut sender = ServerOptions::new().access_inbound(false).create(&outbound)?;
    let mut receiver = ServerOptions::new().access_outbound(false).create(&inbound)?;
    assert_fails(ClientOptions::new().open(&outbound), PermissionDenied);
    assert_fails(ClientOptions::new().open(&inbound), PermissionDenied);
    let mut reader = ClientOptions::new().write(false).open(&outbound)?;
    let mut writer = ClientOptions::new().read(false).open(&inbound)?;
    sender.connect().await.and(receiver.connect().await)?;
    sender.write_u8(1).await.and(writer.write_u8(2).await)?;
    assert_eq!((reader.read_u8().await?, receiver.read_u8().await?), (1, 2));
    assert_fails(reader.write_u8(0).await, PermissionDenied);
    assert_fails(writer.read_u8().await, PermissionDenied);
    Ok(())
}

#[tokio::test]
async fn security_attributes_are_passed_on() -> Result<()> {
    let (name, length) = (new_name(), size_of::<SECURITY_ATTRIBUTES>() as u32);
    let mut inherited =
        SECURITY_ATTRIBUTES { nLength: length, bInheritHandle: 1, ..Default::default() };
    let (attrs, mut flags) = ((&raw mut inherited).cast(), [0; 2]);
    // SAFETY: the attributes are valid, and each of the last calls writes one `u32`.
    unsafe {
        let server = ServerOptions::new().create_with_security_attributes_raw(&name, attrs)?;
        let client = ClientOptions::new().open_with_security_attributes_raw(&name, attrs)?;
        GetHandleInformation(server.as_raw_handle(), &mut flags[0]);
        GetHandleInformation(client.as_handle().as_raw_handle(), &mut flags[1]);
    }
    assert_eq!(flags, [HANDLE_FLAG_INHERIT; 2]);
    Ok(())
}

#[tokio::test]
async fn a_handle_that_was_opened_elsewhere_is_taken_over() -> Result<()> {
    let name = new_name();
    let mut server = ServerOptions::new().create(&name)?;
    let file =
        std::fs::File::options().read(true).custom_flags(FILE_FLAG_OVERLAPPED).open(&name)?;
    // SAFETY: the handle is overlapped, and is given up.
    let mut client = unsafe { NamedPipeClient::from_raw_handle(file.into_raw_handle()) }?;
    server.connect().await.and(server.write_u8(1).await)?;
    assert_eq!(client.read_u8().await?, 1);
    Ok(())
}
