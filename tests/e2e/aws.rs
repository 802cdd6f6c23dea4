//! Amazon MSK's IAM tokens. All credentials are made up, and every server is the test's own.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use penstock_aws::{Credentials, Iam, Signature, sign_token};
use penstock_tests::kafka::block_on;
use penstock_tests::web::{Reply, Server};
use penstock_tests::{Outcomes, root};

const REGION: &str = "eu-west-1";
const IN_2100: &str = "2100-01-01T00:00:00Z";

fn url_in(token: &str) -> String {
    String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(token.trim()).unwrap()).unwrap()
}

/// The order does not count, and the name of the client is not signed.
fn parts(url: &str) -> BTreeSet<&str> {
    url.trim().split(['?', '&']).filter(|part| !part.starts_with("User-Agent=")).collect()
}

#[test]
fn the_token_is_the_one_that_the_signer_of_aws_makes() {
    let at = SystemTime::UNIX_EPOCH + Duration::from_secs(1_704_164_645);
    for session_token in [None, Some("to+k/en=~ x")] {
        let (key_id, secret) = ("AKIDEXAMPLE".to_owned(), "made/up+secret".to_owned());
        let credentials = Credentials {
            key_id,
            secret,
            session_token: session_token.map(str::to_owned),
            expires: None,
        };
        let judge = |more: &[&str]| {
            let mut command = Command::new(root().join("tests/msk-token"));
            command.args([
                "--region",
                REGION,
                "--at",
                "20240102T030405Z",
                "--key-id",
                &credentials.key_id,
                "--secret",
                &credentials.secret,
            ]);
            command
                .args(session_token.iter().flat_map(|token| ["--session-token", token]))
                .args(more)
                .succeeds()
        };
        assert_eq!(
            parts(&url_in(&sign_token(REGION, &credentials, at).value)),
            parts(&url_in(&judge(&[])))
        );
        let (sts, role) =
            ("https://sts.eu-west-1.amazonaws.com", "arn:aws:iam::123456789012:role/demo");
        let signature = Signature { credentials: &credentials, region: REGION, service: "sts", at };
        let theirs = judge(&[
            "--sts-url",
            &format!("{sts}/"),
            "--sts-query",
            &format!("Action=AssumeRole&RoleArn={role}"),
        ]);
        assert_eq!(
            parts(&signature.presign(sts, &[("Action", "AssumeRole"), ("RoleArn", role)])),
            parts(&theirs)
        );
    }
}

#[test]
fn credentials_are_found_in_each_usual_place_and_a_token_ends_with_them() {
    let server = Server::start(|request| {
        let (path, header) =
            (&*request.path, |name| request.headers.get(name).map_or("", String::as_str));
        let json = |id, end| {
            Reply::ok(format!(
                r#"{{"AccessKeyId": "{id}", "SecretAccessKey": "s", "Token": "t", "Expiration": "{end}"}}"#
            ))
        };
        let xml = |id| {
            Reply::ok(format!(
                "<AccessKeyId>{id}</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken><Expiration>{IN_2100}</Expiration>"
            ))
        };
        match path {
            "/container" if header("authorization") == "a-token" => json("CONTAINER", IN_2100),
            "/expired" => json("OLD", "2001-01-01T00:00:00Z"),
            "/latest/api/token" if request.method == "PUT" => Reply::ok("session"),
            "/latest/meta-data/iam/security-credentials/" => Reply::ok("a-role"),
            _ if path.ends_with("/a-role") && header("x-aws-ec2-metadata-token") == "session" => {
                json("INSTANCE", IN_2100)
            }
            _ if request.body.ends_with(b"RoleSessionName=penstock&WebIdentityToken=a-token") => {
                xml("WEB")
            }
            _ if path.contains("RoleSessionName=penstock&")
                && path.contains("Credential=ENV%2F") =>
            {
                xml("ROLE")
            }
            _ => Reply::With(
                403,
                String::new(),
                "<Code>AccessDenied</Code><Message>hunter2</Message>".to_owned(),
            ),
        }
    });
    let dir = tempfile::tempdir().unwrap();
    let [token, profiles] = [
        ("token", "a-token\n"),
        ("profiles", "[shop]\naws_access_key_id = PROFILE\naws_secret_access_key = s+/=\n"),
    ]
    .map(|(name, text)| {
        std::fs::write(dir.path().join(name), text).unwrap();
        dir.path().join(name).display().to_string()
    });
    let (url, [container, expired]) =
        (&*server.url, ["container", "expired"].map(|path| format!("{}/{path}", server.url)));
    let sign = |role: Option<&str>, variables: &[(&str, &str)]| {
        // These two keep every request on this test's own server.
        let all = [
            variables,
            &[("AWS_ENDPOINT_URL_STS", url), ("AWS_EC2_METADATA_SERVICE_ENDPOINT", url)],
        ]
        .concat();
        let env =
            |name: &str| all.iter().find(|known| known.0 == name).map(|known| known.1.to_owned());
        let iam =
            Iam { region: REGION.to_owned(), role_arn: role.map(str::to_owned), ..Iam::default() };
        block_on(iam.token(&env)).map_or_else(|why| why, |token| url_in(&token.value))
    };
    let keys = [("AWS_ACCESS_KEY_ID", "ENV"), ("AWS_SECRET_ACCESS_KEY", "s")];
    for (said, words) in [
        (sign(None, &keys), "Credential=ENV%2F"),
        (sign(Some("r"), &keys), "Credential=ROLE%2F"),
        (
            sign(None, &[("AWS_WEB_IDENTITY_TOKEN_FILE", &token), ("AWS_ROLE_ARN", "r")]),
            "Credential=WEB%2F",
        ),
        (
            sign(None, &[("AWS_SHARED_CREDENTIALS_FILE", &profiles), ("AWS_PROFILE", "shop")]),
            "Credential=PROFILE%2F",
        ),
        (
            sign(
                None,
                &[
                    ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &container),
                    ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", &token),
                ],
            ),
            "Credential=CONTAINER%2F",
        ),
        (sign(None, &[]), "Credential=INSTANCE%2F"),
        (sign(None, &[("AWS_EC2_METADATA_DISABLED", "true")]), "there are no AWS credentials"),
        (sign(None, &[("AWS_PROFILE", "typo")]), "no AWS profile typo"),
        (sign(None, &[("AWS_CONTAINER_CREDENTIALS_FULL_URI", &expired)]), "have expired"),
        (sign(Some("r"), &[]), "answers 403 AccessDenied"),
    ] {
        assert!(said.contains(words) && !said.contains("hunter2"), "no {words} in {said}");
    }
    let (now, soon) = (SystemTime::now(), Duration::from_secs(60));
    let ending = Credentials {
        key_id: "k".into(),
        secret: "s".into(),
        session_token: None,
        expires: Some(now + soon),
    };
    assert_eq!(sign_token(REGION, &ending, now).expires, now + soon);
}
