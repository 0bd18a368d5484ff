//! Each reason not to start is one line with a cause and a remedy.

use std::{
    fs::{self, Permissions},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    process::Command,
};

use rlimit::Resource;

use crate::{
    common::{Home, Process},
    restrictions::{deny_io_uring, limit, serve_unprivileged},
};

#[track_caller]
fn assert_refused(command: &mut Command, cause: &str, remedy: &str) {
    let (status, log) = Process::spawn(command).finish();
    assert_eq!(status.code(), Some(1), "{log:#?}");
    assert!(matches!(&log[..], [line] if line.contains(cause) && line.contains(remedy)), "{log:#?}");
}

#[test]
fn a_port_in_use_is_refused_before_any_data_is_made() {
    let other_program = TcpListener::bind("127.0.0.1:0").unwrap();
    let other_home = Home::new();
    let other_broker = other_home.start(1);
    for address in [other_program.local_addr().unwrap(), other_broker.address] {
        let home = Home::with_config(&format!("[[listeners]]\naddress = '{address}'\n"));
        assert_refused(&mut home.serve(), &format!("cannot listen on {address}"), "configure another port");
        assert!(!home.data().exists());
    }
}

#[test]
fn an_unwritable_directory_is_refused() {
    let home = Home::new();
    fs::create_dir(home.data()).unwrap();
    fs::set_permissions(home.data(), Permissions::from_mode(0o555)).unwrap();
    assert_refused(&mut serve_unprivileged(&home), "Permission denied", "that this user can write to");
}

#[test]
fn a_newer_format_is_refused_by_name() {
    let home = Home::new();
    fs::create_dir(home.data()).unwrap();
    fs::write(home.data().join("manifest.toml"), "format = 7\n").unwrap();
    assert_refused(&mut home.serve(), "format version 7", "run the newer ringmq");
}

#[test]
fn a_misspelt_setting_is_refused_with_its_line() {
    let home = Home::with_config("[[listeners]]\nadress = '127.0.0.1:0'\n");
    assert_refused(&mut home.serve(), "config:2:", "address");
}

#[test]
fn a_sandbox_without_io_uring_is_named() {
    let home = Home::new();
    assert_refused(deny_io_uring(home.serve().args(["--shards", "4"])), "io_uring is not available", "seccomp");
}

#[test]
fn too_little_locked_memory_is_named() {
    let home = Home::new();
    let mut command = serve_unprivileged(&home);
    limit(command.args(["--shards", "4"]), Resource::MEMLOCK, 64 << 10);
    assert_refused(&mut command, "the limit of 64 KiB", "2048 KiB with `ulimit -l`");
}
