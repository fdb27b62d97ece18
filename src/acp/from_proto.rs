//! From the protocol's types to the core's.

use std::path::{Path, PathBuf};

use agent_client_protocol_schema::v1::{self as acp, EmbeddedResourceResource as Embedded, Error};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Map, Value, json};

use super::errors::invalid_params;
use crate::agent::Options;
use crate::base::any_path;
use crate::mcp::{ServerSpec, Transport};
use crate::message::{Block, Image};
use crate::workspace::text::TextFile;

/// The params of `session/new`, `load`, `resume` and `fork`, which differ only in the id.
pub struct Opening {
    request: acp::NewSessionRequest,
    session_id: Option<Value>,
    servers: Vec<ServerSpec>,
}

impl Opening {
    pub fn parse(mut params: Map<String, Value>) -> Result<Self, Error> {
        // Servers are read one by one, so that a malformed entry fails alone.
        let servers = match params.insert("mcpServers".into(), json!([])) {
            Some(Value::Array(servers)) => servers.into_iter().map(server).collect(),
            None | Some(Value::Null) => Vec::new(),
            Some(_) => return Err(invalid_params("Invalid params: mcpServers must be a list")),
        };
        let session_id = params.remove("sessionId");
        let request = serde_json::from_value(params.into())
            .map_err(|cause| invalid_params(format!("Invalid params: {cause}")))?;
        Ok(Self { request, session_id, servers })
    }

    pub fn session_id(&self) -> Result<String, Error> {
        let id = self.session_id.as_ref().and_then(Value::as_str);
        id.map(String::from)
            .ok_or_else(|| invalid_params("Invalid params: sessionId must be a string"))
    }

    pub fn alias(&self) -> Result<Option<String>, Error> {
        match self.request.meta.as_ref().and_then(|meta| meta.get("talaria")?.get("sessionId")) {
            None => Ok(None),
            Some(Value::String(alias)) if !alias.is_empty() => Ok(Some(alias.clone())),
            Some(_) => {
                Err(invalid_params("_meta.talaria.sessionId must be a string that is not empty"))
            }
        }
    }

    /// Folders may be relative only if there is a `base`, as there is for a script.
    pub fn options(self, base: Option<&Path>) -> Result<Options, Error> {
        let folders = [self.request.cwd].into_iter().chain(self.request.additional_directories);
        Ok(Options {
            folders: folders.map(|folder| absolute(folder, base)).collect::<Result<_, _>>()?,
            instructions: self
                .request
                .system_prompt
                .map(instructions)
                .transpose()?
                .filter(|text| !text.trim().is_empty()),
            mcp_servers: self.servers,
            ..Options::default()
        })
    }
}

pub fn absolute(path: PathBuf, base: Option<&Path>) -> Result<PathBuf, Error> {
    match base {
        _ if path.is_absolute() => Ok(any_path::recover(path.components().collect())),
        Some(base) => Ok(crate::policy::resolve(&base.join(path))),
        None => Err(invalid_params(format!("{} is not an absolute path", path.display()))),
    }
}

pub fn blocks(prompt: Vec<acp::ContentBlock>) -> Result<Vec<Block>, Error> {
    let convert = |block| match block {
        acp::ContentBlock::Text(content) => Ok(Block::Text { text: content.text }),
        acp::ContentBlock::Image(image) => {
            Ok(Block::Image(Image { mime_type: image.mime_type, data: image.data }))
        }
        acp::ContentBlock::ResourceLink(link) => Ok(Block::Link { uri: link.uri, name: link.name }),
        acp::ContentBlock::Resource(embedded) => match embedded.resource {
            Embedded::TextResourceContents(resource) => {
                Ok(Block::Resource { uri: resource.uri, text: resource.text })
            }
            Embedded::BlobResourceContents(resource) => Ok(blob(resource)),
            _ => Err(invalid_params("An embedded resource needs text or a blob")),
        },
        _ => Err(invalid_params(
            "A prompt may hold text, images, resources and links, but not audio",
        )),
    };
    prompt.into_iter().map(convert).collect()
}

fn blob(resource: acp::BlobResourceContents) -> Block {
    let bytes = BASE64_STANDARD.decode(&resource.blob).ok();
    let mime_type = resource.mime_type.unwrap_or_else(|| "unknown type".into());
    if bytes.as_deref().is_some_and(crate::workspace::image::is_image) {
        return Block::Image(Image { mime_type, data: resource.blob });
    }
    let text =
        bytes.and_then(|bytes| TextFile::decode(bytes).ok()).map(|file| file.text().to_owned());
    Block::Resource {
        uri: resource.uri,
        text: text.unwrap_or_else(|| format!("[Binary data ({mime_type}) that cannot be shown]")),
    }
}

fn instructions(prompt: acp::SystemPrompt) -> Result<String, Error> {
    if prompt.mode != acp::SystemPromptMode::Append {
        return Err(invalid_params("The system prompt's mode must be append"));
    }
    let texts = prompt.content.into_iter().map(|block| match block {
        acp::ContentBlock::Text(content) => Ok(content.text),
        _ => Err(invalid_params("The system prompt may hold only text")),
    });
    Ok(texts.collect::<Result<Vec<_>, _>>()?.join("\n\n"))
}

fn server(mut entry: Value) -> ServerSpec {
    let name = entry["name"].as_str().unwrap_or("unnamed").to_owned();
    if let Some(fields) = entry.as_object_mut() {
        // Hand-written scripts leave out the lists that would be empty.
        for list in ["args", "env", "headers"] {
            fields.entry(list).or_insert(json!([]));
        }
    }
    let transport = match serde_json::from_value(entry) {
        Ok(acp::McpServer::Stdio(server)) => Transport::Stdio {
            command: server.command.to_string_lossy().into_owned(),
            args: server.args,
            env: server.env.into_iter().map(|variable| (variable.name, variable.value)).collect(),
        },
        Ok(acp::McpServer::Http(server)) => Transport::Http {
            url: server.url,
            headers: server.headers.into_iter().map(|header| (header.name, header.value)).collect(),
        },
        Ok(_) => Transport::Unsupported(
            "only the stdio and streamable HTTP transports are supported, not SSE".into(),
        ),
        Err(_) => Transport::Unsupported("the editor's entry for it is malformed".into()),
    };
    ServerSpec::new(name, transport)
}
