//! Messages that the API server will accept.

/// The longest message, in bytes, that Kubernetes' condition schema allows.
pub const MAX_MESSAGE_BYTES: usize = 32 * 1024;

const ELLIPSIS: &str = "...";

/// Cuts `message` to [`MAX_MESSAGE_BYTES`] on a character boundary, ending it with `...` if it was cut.
pub fn bound_message(mut message: String) -> String {
    if message.len() > MAX_MESSAGE_BYTES {
        message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES - ELLIPSIS.len()));
        message.push_str(ELLIPSIS);
    }
    message
}
