//! Converts the errors of `object_store` to messages that hold no credential.
//!
//! A response body can repeat the access key and the session token, and a URL can hold a signature.
//! So a message is built from the host, the status and the error code, and never from the whole text.

use std::error::Error;
use std::io::{self, ErrorKind};
use std::iter::successors;

use crate::error::RequestError;

/// Parts of the names of the variables that hold credentials.
const SECRET_NAMES: [&str; 5] = ["KEY", "SECRET", "TOKEN", "PASSWORD", "PROXY"];
/// Replacing a shorter value would damage ordinary words.
const MIN_SECRET_BYTES: usize = 6;

/// `variables` are the store's environment variables, as names and values.
pub(super) fn redact_error(
    error: &object_store::Error,
    variables: &[(String, String)],
) -> io::Error {
    use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
    let (kind, hint) = match error {
        NotFound { .. } => (ErrorKind::NotFound, ""),
        PermissionDenied { .. } | Unauthenticated { .. } => {
            (ErrorKind::PermissionDenied, "; check the credentials and their permissions")
        }
        _ => (ErrorKind::Other, ""),
    };
    let root_cause = successors(Some(error as &dyn Error), |&error| error.source()).last();
    let root_cause = root_cause.map(ToString::to_string).unwrap_or_default();
    let mut message = summarize_failure(&error.to_string(), &root_cause) + hint;
    for (name, value) in variables {
        if value.len() >= MIN_SECRET_BYTES && SECRET_NAMES.iter().any(|part| name.contains(part)) {
            message = message.replace(value, &format!("${name}"));
        }
    }
    io::Error::new(kind, RequestError(message))
}

fn summarize_failure(text: &str, root_cause: &str) -> String {
    let find_between = |start: &str, ends: &[char]| {
        text.split_once(start).and_then(|(_, rest)| rest.split(ends).next())
    };
    let host = find_between("://", &['/', '?', ' ']).and_then(|host| host.rsplit('@').next());
    let code = find_between("<Code>", &['<']).map(|code| format!(" ({code})"));
    let cause = match find_between("status code: ", &[':']) {
        None if code.is_none() && !root_cause.contains("error response") => root_cause.to_owned(),
        status => status.unwrap_or("an error response").to_owned() + &code.unwrap_or_default(),
    };
    let hint = if cause.contains("scheme is not allowed") {
        "; an http:// endpoint needs AWS_ALLOW_HTTP=true, or its AZURE_ or GOOGLE_ equivalent"
    } else {
        ""
    };
    let cause = cause.split('?').next().unwrap_or_default();
    host.map_or_else(|| cause.into(), |host| format!("a request to {host} failed: {cause}{hint}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn summary_omits_the_response_body_the_user_and_the_query() {
        let body = "Server returned non-2xx status code: 403 Forbidden: <Error><Code>Denied</Code>\
                    <CanonicalRequest>x-amz-security-token:SECRET</CanonicalRequest></Error>";
        let text = format!("Error performing GET http://u:SECRET@host:9/b/k?sig=SECRET - {body}");
        assert_eq!(
            summarize_failure(&text, body),
            "a request to host:9 failed: 403 Forbidden (Denied)"
        );
    }
}
