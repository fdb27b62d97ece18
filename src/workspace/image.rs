//! Brings images within what every provider accepts.

use std::io::Cursor;

use base64::prelude::{BASE64_STANDARD, Engine};
use image::codecs::jpeg::JpegEncoder;
use image::codecs::png::PngEncoder;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Rgb, RgbImage};
use tokio_util::sync::CancellationToken;

use crate::base::memory;
use crate::message::Image;

const MAX_SIDE: u32 = 2000;
/// This is just under 5 MB once it is in base64.
const MAX_BYTES: usize = 3_700_000;
const MAX_INPUT_BYTES: usize = 20 << 20;
const MAX_INPUT_PIXELS: u64 = 50_000_000;
const TOO_LARGE: &str = "the image is larger than the limit of 20 MB; crop it or scale it down";

pub fn is_image(bytes: &[u8]) -> bool {
    format_of(bytes).is_some()
}

/// The image as it is if it is small enough, or else scaled down. It may wait for memory.
pub fn fit(bytes: &[u8], cancel: &CancellationToken) -> Result<Image, String> {
    let format = format_of(bytes)
        .ok_or("the data is not a PNG, JPEG, GIF or WebP image; convert it to one of those")?;
    if bytes.len() > MAX_INPUT_BYTES {
        return Err(TOO_LARGE.into());
    }
    let damaged =
        |error: ImageError| format!("the image cannot be decoded ({error}); export it again");
    let reader = ImageReader::with_format(Cursor::new(bytes), format);
    let mut decoder = reader.into_decoder().map_err(damaged)?;
    let (width, height) = decoder.dimensions();
    if !(1..=MAX_INPUT_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
        return Err(format!(
            "the image is {width} by {height} pixels; it must have some, and at most 50 megapixels"
        ));
    }
    // Decoders and the scaling need about as much again as the picture takes.
    let reservation = memory::DECODING.wait_for(decoder.total_bytes().saturating_mul(2), cancel);
    let _reservation = reservation.ok_or("the turn was cancelled")?;
    let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
    // Even a small image is decoded: a damaged one in the history would fail every later request.
    let mut picture = DynamicImage::from_decoder(decoder).map_err(damaged)?;
    if width.max(height) > MAX_SIDE {
        picture = picture.thumbnail(MAX_SIDE, MAX_SIDE);
    } else if bytes.len() <= MAX_BYTES {
        return Ok(package(format, bytes));
    }
    // Encoding drops the tag that says which way is up.
    picture.apply_orientation(orientation);
    compress(&picture, format).ok_or("the image cannot be made small enough; crop it".into())
}

pub fn fit_base64(data: &str) -> Result<Image, String> {
    if data.len() > MAX_INPUT_BYTES / 3 * 4 + (1 << 20) {
        return Err(TOO_LARGE.into());
    }
    let unwrapped: Vec<u8> = data.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    let bytes = BASE64_STANDARD.decode(unwrapped).map_err(|_| "the data is not valid base64")?;
    fit(&bytes, &CancellationToken::new())
}

fn format_of(bytes: &[u8]) -> Option<ImageFormat> {
    use ImageFormat::{Gif, Jpeg, Png, WebP};
    let format = image::guess_format(bytes).ok()?;
    matches!(format, Png | Jpeg | Gif | WebP).then_some(format)
}

/// PNG keeps the text in a screenshot sharp, so it is tried first for all but photographs.
fn compress(picture: &DynamicImage, source: ImageFormat) -> Option<Image> {
    if source != ImageFormat::Jpeg {
        let mut png = Vec::new();
        let written = picture.write_with_encoder(PngEncoder::new(&mut png));
        if written.is_ok() && png.len() <= MAX_BYTES {
            return Some(package(ImageFormat::Png, &png));
        }
    }
    let opaque = on_white(picture);
    [85, 60, 30].into_iter().find_map(|quality| {
        let mut jpeg = Vec::new();
        let mut encoder = JpegEncoder::new_with_quality(&mut jpeg, quality);
        encoder.encode_image(&opaque).ok()?;
        (jpeg.len() <= MAX_BYTES).then(|| package(ImageFormat::Jpeg, &jpeg))
    })
}

/// JPEG has no transparency, and dropping it would often leave black on black.
fn on_white(picture: &DynamicImage) -> RgbImage {
    let rgba = picture.to_rgba8();
    RgbImage::from_fn(rgba.width(), rgba.height(), |x, y| {
        let [red, green, blue, alpha] = rgba.get_pixel(x, y).0.map(u16::from);
        Rgb([red, green, blue].map(|value| (255 - (255 - value) * alpha / 255) as u8))
    })
}

fn package(format: ImageFormat, bytes: &[u8]) -> Image {
    Image { mime_type: format.to_mime_type().into(), data: BASE64_STANDARD.encode(bytes) }
}

#[cfg(test)]
mod tests {
    use image::GenericImageView;

    use super::*;

    fn sample(width: u32, height: u32, format: ImageFormat) -> Vec<u8> {
        let mut bytes = Vec::new();
        let picture = RgbImage::from_pixel(width, height, Rgb([200, 30, 30]));
        picture.write_to(&mut Cursor::new(&mut bytes), format).unwrap();
        bytes
    }

    #[track_caller]
    fn check(bytes: &[u8], mime_type: &str, size: (u32, u32)) -> Vec<u8> {
        let fitted = fit(bytes, &CancellationToken::new()).unwrap();
        let data = BASE64_STANDARD.decode(fitted.data).unwrap();
        assert_eq!(fitted.mime_type, mime_type);
        assert_eq!(format_of(&data).unwrap().to_mime_type(), mime_type);
        assert_eq!(image::load_from_memory(&data).unwrap().dimensions(), size);
        assert!(data.len() <= MAX_BYTES);
        data
    }

    #[test]
    fn small_images_pass_unchanged() {
        for kind in ["png", "jpeg", "gif", "webp"] {
            let bytes = sample(2000, 2, ImageFormat::from_extension(kind).unwrap());
            assert!(is_image(&bytes));
            assert_eq!(check(&bytes, &format!("image/{kind}"), (2000, 2)), bytes);
        }
    }

    #[test]
    fn large_images_shrink() {
        check(&sample(4000, 10, ImageFormat::Png), "image/png", (2000, 5));
        check(&sample(1, 9000, ImageFormat::WebP), "image/png", (1, 2000));
        check(&sample(8, 4000, ImageFormat::Jpeg), "image/jpeg", (4, 2000));
        let mut heavy = sample(8, 8, ImageFormat::Png);
        heavy.resize(MAX_BYTES + 1, 0);
        check(&heavy, "image/png", (8, 8));
    }

    #[test]
    fn a_scaled_photograph_stays_upright() {
        let turned = b"\xFF\xE1\0\x22Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
        let mut bytes = sample(4000, 8, ImageFormat::Jpeg);
        bytes.splice(2..2, *turned);
        check(&bytes, "image/jpeg", (4, 2000));
    }

    #[test]
    fn transparency_becomes_white() {
        let clear = DynamicImage::new_rgba8(1, 1);
        assert_eq!(on_white(&clear).into_raw(), [255; 3]);
    }

    #[test]
    fn refusals_give_the_reason() {
        let png = sample(64, 64, ImageFormat::Png);
        let mut vast = sample(1, 1, ImageFormat::Gif);
        vast[6..10].copy_from_slice(&[0x28, 0x23, 0x28, 0x23]);
        for (bytes, reason) in [
            (b"BM is how this text starts".to_vec(), "not a PNG"),
            (b"RIFF\0\0\0\0WAVEfmt ".to_vec(), "not a PNG"),
            (png[..png.len() / 2].to_vec(), "cannot be decoded"),
            ([png, vec![0; MAX_INPUT_BYTES]].concat(), "limit of 20 MB"),
            (vast, "9000 by 9000"),
        ] {
            let error = fit(&bytes, &CancellationToken::new()).unwrap_err();
            assert!(error.contains(reason), "{error}");
        }
    }
}
