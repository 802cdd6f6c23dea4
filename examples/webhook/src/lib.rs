//! Posts each record to the URL in its `url` header.

use penstock_sdk::{Error, OrFail, Record, Result, handler, http};

#[handler]
async fn handle(record: Record) -> Result<()> {
    let url = record.header("url").ok_or_else(|| Error::reject("there is no url header"))?;
    let response = http::post(str::from_utf8(url).or_reject()?)
        .header("content-type", "application/json")
        // Delivery is at least once, and this lets the receiver recognise a repeat.
        .header("idempotency-key", record.idempotency_key())
        .body(record.bytes()?)
        .await?;
    // A 429 waits for as long as Retry-After says, spends no attempt, and holds back only this key.
    response.success()?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use penstock_sdk::block_on;
    use penstock_sdk::http::Response;

    use super::*;

    fn answered(response: Response) -> Result<()> {
        http::fake(move |request| {
            assert_eq!((&*request.url, &*request.body), ("https://example.com/hook", &b"{}"[..]));
            Ok(response.clone())
        });
        let record = Record::default().with_header("url", "https://example.com/hook");
        block_on(handle(record.with_value("{}")))
    }

    #[test]
    fn the_status_decides_the_verdict() {
        assert_eq!(answered(Response::new(204)), Ok(()));
        assert_eq!(answered(Response::new(410)), Err(Error::reject("the server answered 410")));
        assert_eq!(answered(Response::new(503)), Err(Error::retry("the server answered 503")));
    }

    #[test]
    fn retry_after_is_honoured_as_seconds_and_as_a_date() {
        let limited = |after| answered(Response::new(429).with_header("Retry-After", after));
        let throttled = |delay| Err(Error::throttled("the server answered 429").after(delay));
        assert_eq!(limited("7"), throttled(Duration::from_secs(7)));
        assert_eq!(limited("Thu, 01 Jan 2015 00:00:00 GMT"), throttled(Duration::ZERO));
    }
}
