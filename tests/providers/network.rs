//! Proxies and private certificate authorities.

use super::*;

const CA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/tls/ca.pem");

#[test]
fn the_configured_proxy_beats_the_variable_and_gets_its_password() {
    let (world, proxy) = (hosted(), Model::start());
    let url = proxy.origin().replace("//", "//me:pw@");
    let world = world.config(&format!("[network]\nproxy = '{url}'"));
    proxy.respond(|_| say("Proxied"));
    assert_eq!(world.session().prompt("Go").text(), "Proxied");
    assert_eq!(proxy.last().path, format!("{HOSTED_URL}/chat/completions"));
    assert_eq!(proxy.last().headers["proxy-authorization"], "Basic bWU6cHc=");
    assert!(world.model.all_requests().is_empty());
}

#[test]
fn loopback_goes_past_any_proxy() {
    let proxy = Model::start();
    let world = World::new().with("all_proxy", &proxy.origin());
    world.model.script([say("Direct")]);
    assert_eq!(world.session().prompt("Go").text(), "Direct");
    assert!(proxy.all_requests().is_empty());
}

// Apple's verifier refuses a certificate that lasts as long as the fixture's.
#[cfg(target_os = "linux")]
#[test]
fn a_private_authority_is_trusted_once_it_is_named() {
    let world = World::new();
    let url = format!("https://localhost:{}/v1", world.model.serve_tls());
    let world = world.with("TALARIA_BASE_URL", &url);
    world.model.script([say("Private")]);
    let mut client = world.session();
    assert_has(client.prompt("One").error().1, &["not trusted", "network.ca_file"]);
    let _world = world.config(&format!("[network]\nca_file = '{CA}'"));
    assert_eq!(client.prompt("Two").text(), "Private");
}

#[cfg(target_os = "linux")]
#[test]
fn https_is_tunnelled_through_the_proxy() {
    let world = World::new().with("TALARIA_BASE_URL", "https://model.test/v1");
    let proxy = format!("http://127.0.0.1:{}", world.model.serve_tls());
    let world = world.with("HTTPS_PROXY", &proxy).with("SSL_CERT_FILE", CA);
    world.model.respond(|_| say("Tunnelled"));
    assert_eq!(world.session().prompt("Go").text(), "Tunnelled");
    assert_eq!(world.model.all_requests()[0].path, "model.test:443");
}

#[test]
fn a_bad_network_setting_is_named() {
    for (setting, words) in [
        ("ca_file = 'missing.pem'", "network.ca_file"),
        ("ca_file = 'config.toml'", "no PEM certificate"),
        ("proxy = 'http://[pw'", "network.proxy"),
    ] {
        let world = World::new().config(&format!("[network]\n{setting}"));
        assert_has(world.session().prompt("Go").error().1, &[words]);
    }
}
