//! Showing images to models, and generating them.

use base64::prelude::{BASE64_STANDARD, Engine};
use image::{GenericImageView, ImageFormat};
use serde_json::{Value, json};

use crate::support::site::Site;
use crate::support::*;
use crate::web::use_tool;

const ENDPOINT: &str = "/v1/images/generations";
const KEY: &str = "images-test-key";
const FORMATS: [&str; 3] = ["chat_completions", "responses", "anthropic_messages"];

fn png(width: u32, height: u32) -> Vec<u8> {
    BASE64_STANDARD.decode(pixel_png(width, height)).unwrap()
}

/// The next request after the model has read a file of these bytes.
fn after_reading(world: &World, bytes: &[u8]) -> String {
    world.write("shot.png", bytes);
    let input = json!({ "path": "shot.png" });
    use_tool(world, &mut world.session(), "read_file", input);
    world.model.last().raw
}

fn studio(site: &Site, settings: &str) -> World {
    let url = site.url("/v1");
    let table = format!("[images]\nmodel = 'painter'\nbase_url = '{url}'\n{settings}");
    World::new().config(&table)
}

fn answer_with(site: &Site, image: Value) {
    let answer = json!({ "created": 1, "data": [image] });
    site.page(ENDPOINT, "application/json", answer.to_string());
}

fn generate(world: &World, client: &mut Client, path: &str) -> (Turn, String) {
    let input = json!({ "prompt": "A red kite", "path": path });
    use_tool(world, client, "image_generate", input)
}

#[test]
fn a_model_that_can_see_is_shown_the_image_in_every_format() {
    for format in FORMATS {
        let world = World::new().with("TALARIA_API_MODE", format);
        let request = after_reading(&world, &png(3, 2));
        assert_has(&request, &["image/png", &pixel_png(3, 2)]);
    }
}

#[test]
fn a_model_that_cannot_see_gets_a_note_in_every_format() {
    for format in FORMATS {
        let world = World::new().config("[models.scripted]\nvision = false");
        let request = after_reading(&world.with("TALARIA_API_MODE", format), &png(3, 2));
        assert_has(&request, &["shot.png is an image", "cannot take it"]);
        assert_lacks(&request, &[&pixel_png(3, 2)]);
    }
}

#[test]
fn a_large_image_is_scaled() {
    let request = after_reading(&World::new(), &png(10_000, 20));
    let data = request.split_once(";base64,").unwrap().1.split('"').next();
    let shown = image::load_from_memory(&BASE64_STANDARD.decode(data.unwrap()).unwrap());
    assert_eq!(shown.unwrap().dimensions(), (2000, 4));
}

#[test]
fn a_damaged_image_is_kept_from_the_model() {
    let request = after_reading(&World::new(), &png(64, 64)[..50]);
    assert_has(&request, &["cannot be decoded"]);
    assert_lacks(&request, &[";base64,"]);
}

#[test]
fn a_generated_image_is_approved_saved_and_undone() {
    let site = Site::start();
    answer_with(&site, json!({ "b64_json": pixel_png(3, 2) }));
    let settings = "api_key_env = 'PAINT_KEY'\nextra_body = { quality = 'low' }";
    let world = studio(&site, settings).with("PAINT_KEY", KEY);
    let mut client = world.session();
    let input = json!({ "prompt": "A red kite", "path": "art/kite.png", "size": "3x2" });
    let (turn, result) = use_tool(&world, &mut client, "image_generate", input);

    assert_eq!(result, "Saved art/kite.png (3 by 2 pixels).");
    let path = world.project.join("art/kite.png");
    assert_eq!(std::fs::read(&path).unwrap(), png(3, 2));
    let card = &turn.approvals()[0]["toolCall"];
    assert_eq!(card["title"], "Generate art/kite.png");
    assert_eq!(card["locations"], json!([{ "path": path }]));
    assert_has(&card["content"].to_string(), &["painter", "A red kite"]);
    let request = &site.take_requests()[0];
    assert_eq!(request.method, "POST");
    assert_eq!(request.headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!(
        serde_json::from_str::<Value>(&request.body).unwrap(),
        json!({ "model": "painter", "prompt": "A red kite", "size": "3x2", "quality": "low" })
    );
    client.prompt("/undo");
    assert!(!world.exists("art"));
}

#[test]
fn a_link_is_downloaded_without_a_key() {
    let site = Site::start();
    let world = studio(&site, "api_key_env = 'PAINT_KEY'").with("PAINT_KEY", KEY);
    let mut client = world.session();
    answer_with(&site, json!({ "url": site.page("/a", "image/png", png(3, 2)) }));
    let (_, result) = generate(&world, &mut client, "");
    assert_has(&result, &["Saved a-red-kite-", ".png"]);
    assert!(!site.take_requests()[1].headers.contains_key("authorization"));
}

#[test]
fn a_link_to_another_local_server_is_not_downloaded() {
    let site = Site::start();
    let elsewhere = Site::start();
    let world = studio(&site, "api_key_env = 'PAINT_KEY'").with("PAINT_KEY", KEY);
    answer_with(&site, json!({ "url": elsewhere.url("/a") }));
    let (_, result) = generate(&world, &mut world.session(), "b.png");
    assert_has(&result, &["not downloaded", "loopback address"]);
    assert!(elsewhere.take_paths().is_empty());
}

#[test]
fn the_file_has_the_format_of_its_name() {
    let site = Site::start();
    let mut clear = std::io::Cursor::new(Vec::new());
    let picture = image::RgbaImage::new(3, 2);
    picture.write_to(&mut clear, ImageFormat::Png).unwrap();
    let data = BASE64_STANDARD.encode(clear.into_inner());
    answer_with(&site, json!({ "url": format!("data:image/png;base64,{data}") }));
    let world = studio(&site, "").with("OPENAI_API_KEY", KEY);
    for (name, format) in [("a.JPG", ImageFormat::Jpeg), ("a.webp", ImageFormat::WebP)] {
        assert_has(&generate(&world, &mut world.session(), name).1, &["Saved"]);
        let bytes = std::fs::read(world.project.join(name)).unwrap();
        assert_eq!(image::guess_format(&bytes).unwrap(), format);
    }
}

#[test]
fn openais_key_goes_to_no_other_image_server() {
    let site = Site::start();
    let data = BASE64_STANDARD.encode(png(3, 2));
    answer_with(&site, json!({ "url": format!("data:image/png;base64,{data}") }));
    let world = studio(&site, "").with("OPENAI_API_KEY", KEY);
    assert_has(&generate(&world, &mut world.session(), "a.png").1, &["Saved"]);
    assert!(!site.take_requests()[0].headers.contains_key("authorization"));
}

#[test]
fn nothing_is_ordered_that_could_not_be_saved() {
    let site = Site::start();
    let world = studio(&site, "");
    world.write("old.png", "mine");
    let mut client = world.session();
    client.editor.approve = Approve::Never;
    for (path, cause) in [
        ("old.png", "exists"),
        ("old.png/a.png", "cannot be written"),
        ("a.svg", "must end in"),
        ("a.png", "refused"),
    ] {
        assert_has(&generate(&world, &mut client, path).1, &[cause]);
    }
    client.set("mode", "plan");
    assert_has(&generate(&world, &mut client, "a.png").1, &["plan mode"]);
    let world = studio(&site, "[permissions]\ndeny = ['web(127.0.0.1)']");
    let (_, result) = generate(&world, &mut world.session(), "a.png");
    assert_has(&result, &["permissions.deny"]);
    assert!(site.take_paths().is_empty());
}

#[test]
fn a_bad_answer_is_explained_and_saves_nothing() {
    let site = Site::start();
    let world = studio(&site, "");
    let mut client = world.session();
    for (status, body, cause) in [
        (400, r#"{"error":{"message":"Bad size"}}"#, "400: Bad size"),
        (200, r#"{"data":[]}"#, "without an image"),
        (200, r#"{"data":[{"b64_json":"?"}]}"#, "no usable image"),
        (200, r#"{"data":[{"b64_json":"AAAA"}]}"#, "no usable image"),
    ] {
        site.serve(ENDPOINT, status, "content-type: application/json", body);
        assert_has(&generate(&world, &mut client, "a.png").1, &[cause]);
        assert!(!world.exists("a.png"));
    }
}

#[test]
fn cancel_ends_the_wait_for_an_image() {
    let (world, gate) = (World::new().mode("accept_edits"), Gate::default());
    let table = format!("[images]\nmodel = 'painter'\nbase_url = '{}'", world.model.url());
    let path = world.home.join("config.toml");
    world.write(&path, world.read(&path) + &table);
    world.model.page(ENDPOINT, Reply::raw("").waiting_at(&gate));
    let input = json!({ "prompt": "A red kite" });
    world.model.script([call("image_generate", input)]);
    let mut client = world.session();
    let pending = client.start("Go");
    client.wait_for_update("tool_call_update");
    gate.wait_until_reached();
    client.cancel();
    assert_eq!(client.finish(pending).stop_reason(), "cancelled");
    gate.wait_for_hangup();
}
