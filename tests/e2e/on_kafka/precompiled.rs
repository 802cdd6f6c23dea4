use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use penstock_tests::*;

#[test]
fn a_fresh_host_runs_precompiled_code_only_if_it_can_be_trusted() {
    let s = Scenario::new(Protocol::Consumer);
    s.input(1);
    let [built, image] = ["built", "image"].map(|name| s.dir.path().join(name));
    let mut precompile = Command::new(binary());
    precompile
        .arg("precompile")
        .args([guest("probe"), guest("bare")])
        .env("PENSTOCK_PRECOMPILED", &built);
    let files = precompile.succeeds();
    // An image has copies, in another folder.
    Command::new("cp").arg("-r").args([&built, &image]).succeeds();
    let [file, other] =
        [0, 1].map(|line| image.join(files.lines().nth(line).unwrap().rsplit('/').next().unwrap()));
    let start = |name: &str| {
        s.host(name).own_compile_cache().variable("PENSTOCK_PRECOMPILED", image.display()).start()
    };
    let mut a = start("a");
    assert_eq!(a.await_log("loaded")["cached"], true);
    s.fill(20, 5, "");
    s.checker().exactly_once();
    a.stop();

    let assert_refused = |name: &str, cause: &str| {
        let host = start(name);
        assert_eq!(host.await_log("loaded")["cached"], false);
        assert_eq!(host.logged(cause).len(), 1);
    };
    fs::set_permissions(&file, Permissions::from_mode(0o664)).unwrap();
    assert_refused("b", "others can write to it");
    fs::rename(other, &file).unwrap();
    assert_refused("c", "damaged, renamed");
}
