//! Logins, poolers and outages.

use super::*;

const PASSWORD: &str = "p@ss w/ord-hush";

#[test]
fn each_sslmode_and_each_login_acts_as_with_libpq() {
    let (rig, server) = Rig::with_own_server();
    let roles = ["by_cert", "by_password", "by_tls", "by_plain", "by_scram"]
        .map(|role| format!("create role {role} login superuser password '{PASSWORD}';"));
    rig.db.sql(&format!("{} set password_encryption = 'md5'; create role by_md5 login superuser password '{PASSWORD}'", roles.concat()));
    let (port, dir) = (rig.db.address.rsplit(':').next().unwrap(), rig.s.dir.path());
    web::make_certificate(dir);
    std::fs::write(dir.join("pgpass"), format!("*:*:*:by_scram:{PASSWORD}\n")).unwrap();
    std::fs::set_permissions(
        dir.join("pgpass"),
        std::os::unix::fs::PermissionsExt::from_mode(0o600),
    )
    .unwrap();
    let [ca, cert, key, socket] =
        ["CA", "CERT", "KEY", "SOCKET"].map(|name| server.get(&format!("POSTGRES_{name}")));
    let (other_ca, passfile) =
        (dir.join("ca.pem").display().to_string(), dir.join("pgpass").display().to_string());
    for (pairs, expected) in [
        (String::new(), Ok("over TLS")),
        ("sslmode=disable".into(), Ok("with no TLS")),
        ("sslmode=allow user=by_tls".into(), Ok("over TLS")),
        ("user=by_plain".into(), Ok("with no TLS")),
        ("sslmode=require user=by_plain".into(), Err("pg_hba.conf")),
        ("sslmode=require channel_binding=require".into(), Ok("over TLS")),
        ("channel_binding=require user=by_md5".into(), Err("no channel binding")),
        (format!("sslmode=require sslrootcert={other_ca}"), Err("not trusted")),
        (format!("sslmode=verify-ca sslrootcert={ca}"), Ok("over TLS")),
        (format!("sslmode=verify-full sslrootcert={ca}"), Err("IP address mismatch")),
        (format!("sslmode=verify-full sslrootcert={ca} host=localhost"), Ok("over TLS")),
        ("sslmode=verify-full host=localhost".into(), Err("not trusted")),
        (
            format!(
                "sslmode=verify-full sslrootcert={ca} host=localhost user=by_cert sslcert={cert} sslkey={key}"
            ),
            Ok("over TLS"),
        ),
        ("sslmode=require user=by_cert".into(), Err("client certificate")),
        ("user=by_md5".into(), Ok("answers")),
        ("user=by_password".into(), Ok("answers")),
        (format!("host={socket}"), Ok("with no TLS")),
        (format!("host={}/none,127.0.0.1", dir.display()), Ok("answers")),
        ("password=wrong-hush".into(), Err("password authentication failed")),
    ] {
        let pairs = format!(
            "host=127.0.0.1 port={port} dbname={} user=by_scram password='{PASSWORD}' {pairs}",
            rig.db.name
        );
        let ran = project::run(
            &mut rig.setup.clone().set("postgres.url", &*pairs).command("check --connect"),
        );
        let libpq = std::process::Command::new("psql")
            .args([&*pairs, "-wXc", ""])
            .output()
            .unwrap()
            .status
            .success();
        assert_eq!([ran.ok, libpq], [expected.is_ok(); 2], "{pairs}: {}", ran.said);
        assert_says(&ran.said, expected.unwrap_or_else(|cause| cause));
        assert!(!ran.said.contains("hush"), "{}", ran.said);
    }
    let bare = rig
        .setup
        .clone()
        .set("postgres.url", format!("postgres://by_scram@{}/{}", rig.db.address, rig.db.name));
    assert_says(&bare.command("check --connect").fails(), "asks for a password");
    bare.clone().variable("PGPASSWORD", PASSWORD).command("check --connect").succeeds();
    bare.variable("PGPASSFILE", passfile).command("check --connect").succeeds();
}

#[test]
fn an_outage_spends_no_attempt_and_a_rotated_password_is_taken_up() {
    let (rig, mut server) = Rig::with_own_server();
    let file = rig.s.dir.path().join("password");
    rig.db.sql("create role app login superuser password 'first-hush'");
    std::fs::write(&file, "first-hush\n").unwrap();
    let url = format!("postgres://app@{}/{}", rig.db.address, rig.db.name);
    let a = rig
        .setup
        .clone()
        .set("postgres.url", url)
        .set("postgres.password_file", file.to_str())
        .set("max_attempts", 1)
        .ready();
    rig.db.sql("alter role app password 'second-hush'");
    server.command("stop postgres --kill");
    rig.insert("writes", 1);
    rig.send("asks", json!({"query": ["select 1 v"], "execute": insertion("asks", 1)}));
    await_waiting(&a, "database", "Connection refused");
    wait_until("the error", || {
        a.status()["error"].to_string().contains("writes to the database fail")
    });
    a.await_number("totals/database_waits", 1);
    server.command("start postgres");
    await_waiting(&a, "database", "password authentication failed");
    std::fs::write(&file, "second-hush").unwrap();
    rig.await_rows("asks1 writes1");
    a.await_ready();
    assert!(rig.letters().is_empty() && !a.log().contains("hush"));
    assert_no_attempt_spent(&a);
}

#[test]
fn a_host_that_starts_in_an_outage_says_so_and_then_works() {
    let (rig, mut server) = Rig::with_own_server();
    server.command("stop postgres");
    rig.insert("k", 1);
    let a = rig.setup.start();
    wait_until("the error", || a.status()["error"].to_string().contains("Connection refused"));
    server.command("start postgres");
    rig.await_rows("k1");
    a.await_ready();
}

#[test]
fn a_server_that_has_become_read_only_is_an_outage_and_serves_a_processor_that_only_queries() {
    let (rig, _server) = Rig::with_own_server();
    let a = rig.setup.clone().set("max_attempts", 1).ready();
    let set = |value| {
        rig.db.sql(&format!(
            "alter system set default_transaction_read_only = {value}; select pg_reload_conf()"
        ))
    };
    set("on");
    rig.db.await_rows("show transaction_read_only", "on");
    rig.insert("k", 1);
    await_waiting(&a, "database", "it is read-only");

    let reader = Rig::on(
        Scenario::new(Protocol::Consumer),
        Postgres { name: rig.db.name.clone(), address: rig.db.address.clone() },
    );
    let _b = reader.setup.clone().set("postgres.read_only", true).start();
    assert_eq!(reader.ask(&[json!(["select count(*) v from t"])]), ["int 0"]);
    reader.insert("k", 2);
    assert_says(&reader.letters()["k"], "may only query");
    set("off");
    rig.await_rows("k1");
    assert_no_attempt_spent(&a);
}

#[test]
fn two_hosts_share_the_servers_of_pgbouncer_in_transaction_mode() {
    let s = Scenario::new(Protocol::Classic);
    s.input(4);
    let ledger = postgres::ledger::Ledger::open(&s.cluster, false);
    let setups = ["a", "b"].map(|name| {
        ledger.host(&s, name).set("postgres.url", ledger.db.url_at(s.cluster.get("PGBOUNCER")))
    });
    assert_says(&setups[0].command("check --connect").succeeds(), "through a pooler");
    let hosts = setups.map(|setup| setup.start());
    await_shares(&hosts, 2);
    let traffic = ledger.traffic(&s, 300);
    hosts.iter().for_each(|host| host.await_number("totals/finished", 400));
    drop(traffic);
    let books = ledger.close(&s);
    assert!(books.balance(), "{}", books.summary());
    assert!(hosts.iter().all(|host| host.number("totals/database_waits") == 0));
}
