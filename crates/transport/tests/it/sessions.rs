//! Logins, tokens, cookies, and answers that are not the service's.

use rowonce_transport::NosqlApi;
use rowonce_transport::remote::{NosqlEndpoint, NosqlRemote};
use rowonce_wire::nosql::{ErrorCode, MAX_RESPONSE_BYTES, Request};

use crate::mock::{Mock, Reply, Seen, call, get_table};

fn logging_in(mock: &Mock) -> NosqlRemote {
    NosqlRemote::new(NosqlEndpoint::on_premises(&mock.url).login("ann", "secret")).unwrap()
}

#[tokio::test]
async fn a_login_is_kept_until_its_session_ends() {
    let (mut logins, mut calls) = (0, 0);
    let mock = Mock::new(move |seen| {
        if seen.target == "GET /V2/nosql/security/login" {
            logins += 1;
            return Reply::plain(200, &format!(r#"{{"token": "t{logins}", "expireAt": 1}}"#));
        }
        calls += 1;
        if calls == 2 { seen.fail(ErrorCode::RETRY_AUTHENTICATION) } else { seen.succeed() }
    });
    let remote = logging_in(&mock);
    for _ in 0..3 {
        call(&remote).await.unwrap();
    }
    let sent: Vec<_> = mock.seen().iter().map(|it| it.headers["authorization"].clone()).collect();
    let basic = "Basic YW5uOnNlY3JldA==";
    assert_eq!(sent, [basic, "Bearer t1", "Bearer t1", basic, "Bearer t2", "Bearer t2"]);
}

#[tokio::test]
async fn a_store_that_always_asks_for_a_login_gets_two() {
    let mock = Mock::new(|seen| match seen.target.starts_with("GET") {
        true => Reply::plain(200, r#"{"token": "t"}"#),
        false => seen.fail(ErrorCode::RETRY_AUTHENTICATION),
    });
    assert_eq!(call(&logging_in(&mock)).await.unwrap_err().code, ErrorCode::RETRY_AUTHENTICATION);
    assert_eq!(mock.seen().len(), 4);
}

#[tokio::test]
async fn secrets_are_never_shown_or_sent_in_the_clear() {
    let mock = Mock::new(|_| Reply::plain(401, "secret is wrong"));
    let refused = call(&logging_in(&mock)).await.unwrap_err();
    assert_eq!(refused.code, ErrorCode::INVALID_AUTHORIZATION);
    assert!(!format!("{refused:?}").contains("secret"));
    for (endpoint, part) in [
        (NosqlEndpoint::on_premises("http://db.example").login("ann", "secret"), "only over TLS"),
        (NosqlEndpoint::on_premises("https://ann:secret@db.example"), "no user name"),
        (NosqlEndpoint::bearer(&mock.url, "secret\n"), "control characters"),
    ] {
        let shown = format!("{endpoint:?} {}", NosqlRemote::new(endpoint.clone()).err().unwrap());
        assert!(shown.contains(part) && !shown.contains("secret"), "{shown}");
    }
}

#[tokio::test]
async fn the_token_the_names_and_the_cookie_travel_in_headers() {
    let mock = Mock::new(|seen| {
        let mut reply = seen.succeed();
        reply.headers += "Set-Cookie: other=1\r\nSet-Cookie: session=abc; Path=/\r\n";
        reply
    });
    let request =
        Request { compartment: Some("c".into()), project: Some("p".into()), ..get_table() };
    let remote = NosqlRemote::new(NosqlEndpoint::bearer(&mock.url, "t")).unwrap();
    call(&remote).await.unwrap();
    remote.call(request.clone()).await.unwrap();
    let on_premises = NosqlRemote::new(NosqlEndpoint::on_premises(&mock.url)).unwrap();
    on_premises.call(request.clone()).await.unwrap();

    let seen = mock.seen();
    let sent = |name| [0, 1, 2].map(|at| seen[at].headers.get(name).map_or("", String::as_str));
    assert_eq!(sent("authorization"), ["Bearer t", "Bearer t", ""]);
    assert_eq!(sent("cookie"), ["", "session=abc", ""]);
    assert_eq!(sent("x-nosql-request-id"), ["1", "2", "1"]);
    assert_eq!(sent("x-nosql-compartment-id"), ["", "c", "c"]);
    assert_eq!(sent("x-nosql-default-ns"), ["", "", "c"]);
    assert_eq!(sent("x-rowonce-project"), ["", "p", "p"]);
    assert_eq!((&*seen[1].target, &seen[1].body), ("POST /V2/nosql/data", &request.encode()));
}

#[tokio::test]
async fn only_failures_that_may_pass_are_worth_a_retry() {
    type Answer = fn(&Seen) -> Reply;
    let cases: [(Answer, bool, &str); 7] = [
        (|_| Reply::plain(503, ""), true, "503"),
        (|_| Reply::plain(404, ""), false, "check the URL"),
        (|_| Reply::plain(200, "<html>"), false, "check the URL"),
        (|seen| seen.reply("<html>".into()), false, "malformed"),
        (|seen| seen.reply(vec![0; MAX_RESPONSE_BYTES + 1]), false, "128 MiB"),
        (
            |it| Reply { headers: "x-nosql-request-id: 9\r\n".into(), ..it.succeed() },
            true,
            "another",
        ),
        (
            |it| Reply { headers: "Content-Length: 999\r\n".into(), ..it.succeed() },
            true,
            "no answer",
        ),
    ];
    for (answer, is_retryable, part) in cases {
        let mock = Mock::new(answer);
        let remote = NosqlRemote::new(NosqlEndpoint::on_premises(&mock.url)).unwrap();
        let error = call(&remote).await.unwrap_err();
        assert!(error.is_retryable() == is_retryable && error.message.contains(part), "{error:?}");
    }
}
