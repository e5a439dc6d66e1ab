//! Which images providers accept.

use base64::prelude::{BASE64_STANDARD, Engine};
use subcontract_core::Image;

/// Five million bytes in base64, the most that every provider takes.
pub(crate) const MAX_BYTES: usize = 3_750_000;
const MAX_SIDE: usize = 8000;

/// The image and a few words about it, or what is wrong with it.
pub(crate) fn checked(bytes: &[u8]) -> Result<(Image, String), String> {
    let media_type = media_type(bytes).ok_or("it is not a PNG, JPEG, GIF or WebP image")?;
    if bytes.len() > MAX_BYTES {
        return Err(format!("it has over {MAX_BYTES} bytes"));
    }
    let size = imagesize::blob_size(bytes).map_err(|_| "the image is damaged")?;
    let about = format!("{media_type}, {}x{}", size.width, size.height);
    if ![size.width, size.height].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
        return Err(format!("it is {about}; scale it to {MAX_SIDE} pixels or less"));
    }
    Ok((Image { media_type: media_type.into(), base64: BASE64_STANDARD.encode(bytes) }, about))
}

pub(crate) fn media_type(start: &[u8]) -> Option<&'static str> {
    match start {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}
