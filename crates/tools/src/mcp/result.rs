//! What the model is told of a server's answer.

use base64::prelude::{BASE64_STANDARD, Engine};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;
use subcontract_core::{Image, McpServer, ToolResult};

use super::offers::hide_secrets;
use crate::image;

const MAX_IMAGES: usize = 4;

pub(super) fn convert(server: &McpServer, answer: CallToolResult) -> ToolResult {
    let (mut parts, mut images, mut text_bytes) = (Vec::new(), Vec::new(), 0);
    for block in answer.content {
        if let ContentBlock::Text(text) = &block {
            text_bytes += text.text.len();
        }
        parts.push(match block {
            ContentBlock::Text(text) => text.text,
            ContentBlock::Image(image) => take_image(&image.data, &mut images),
            ContentBlock::ResourceLink(link) => format!("[A link to {}: {}]", link.name, link.uri),
            ContentBlock::Resource(embedded) => match embedded.resource {
                ResourceContents::TextResourceContents { uri, text, .. } => format!("[{uri}]\n{text}"),
                ResourceContents::BlobResourceContents { mime_type: Some(kind), blob, .. }
                    if kind.starts_with("image/") =>
                {
                    take_image(&blob, &mut images)
                }
                _ => "[A binary resource is left out.]".into(),
            },
            _ => "[Content other than text and images is left out.]".into(),
        });
    }
    // The text should repeat the structured content, but some servers only sum it up there.
    let is_untold = |structured: &Value| text_bytes < structured.to_string().len() / 2;
    if let Some(mut structured) = answer.structured_content.filter(is_untold) {
        hide_secrets(server, &mut structured);
        parts.push(structured.to_string());
    }
    let text = server.without_secrets(&parts.join("\n"));
    ToolResult { failed: answer.is_error == Some(true), images, ..ToolResult::ok(text) }
}

/// Returns the words that stand for it.
fn take_image(base64: &str, images: &mut Vec<Image>) -> String {
    if images.len() == MAX_IMAGES {
        return format!("[An image is left out: a result shows {MAX_IMAGES}.]");
    }
    let bytes = BASE64_STANDARD.decode(base64.replace(char::is_whitespace, ""));
    match bytes.map_err(|_| "it is not in base64".to_owned()).and_then(|bytes| image::checked(&bytes)) {
        Ok((image, about)) => {
            images.push(image);
            format!("[Image {}: {about}]", images.len())
        }
        Err(flaw) => format!("[An image is left out: {flaw}.]"),
    }
}
