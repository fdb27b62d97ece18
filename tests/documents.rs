//! PDFs and notebooks.

use serde_json::{Value, json};

use crate::support::*;

const NOTEBOOK: &str = r##"{
 "cells": [
  {
   "cell_type": "markdown",
   "metadata": {},
   "source": [
    "# Caf\u00e9"
   ]
  },
  {
   "cell_type": "code",
   "execution_count": 1,
   "metadata": {},
   "outputs": [{"output_type": "display_data", "data": {"image/png": "PIXELS", "text/plain": ["LONG"]}}],
   "source": [
    "name = \"a\"\n",
    "print(name)"
   ]
  }
 ],
 "metadata": {"kernelspec": {"name": "python3"}},
 "nbformat": 4,
 "nbformat_minor": 4
}
"##;

/// A PDF with these content streams as its pages.
fn pdf(pages: &[&str]) -> String {
    let kids = Vec::from_iter((0..pages.len()).map(|index| format!("{} 0 R", 4 + 2 * index)));
    let mut objects = vec![
        "<</Type/Catalog/Pages 2 0 R>>".to_owned(),
        format!("<</Type/Pages/Kids[{}]/Count {}>>", kids.join(" "), pages.len()),
        "<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>".to_owned(),
    ];
    for page in pages {
        let resources = "/Resources<</Font<</F 3 0 R>>>>";
        objects.push(format!(
            "<</Type/Page/Parent 2 0 R{resources}/Contents {} 0 R>>",
            objects.len() + 2
        ));
        objects.push(format!("<</Length {}>>\nstream\n{page}\nendstream", page.len()));
    }
    let mut file = String::from("%PDF-1.4\n");
    let size = objects.len() + 1;
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (number, object) in (1..).zip(objects) {
        table += &format!("{:010} 00000 n \n", file.len());
        file += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{file}{table}trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{}\n%%EOF\n", file.len())
}

fn with_documents() -> World {
    let world = World::new();
    let first = "BT /F 12 Tf 72 700 Td [(He) -20 (llo) -300 (there)] TJ 0 -14 Td (Next line) Tj ET";
    world.write("a.pdf", pdf(&[first, "", "BT /F 12 Tf (The end) Tj ET"]));
    world.write("a.ipynb", NOTEBOOK);
    world
}

fn sources(world: &World) -> Value {
    let notebook: Value = serde_json::from_str(&world.read("a.ipynb")).unwrap();
    notebook["cells"].as_array().unwrap().iter().map(|cell| cell["source"].clone()).collect()
}

#[test]
fn a_pdf_is_read_as_text_by_page() {
    let world = with_documents();
    assert_has(
        &world.result_of(read("a.pdf")),
        &["1|[page 1 of 3]\n2|Hello there\n3|Next line\n4|[page 2 of 3]\n5|[No text", "The end"],
    );
    let last = world.result_of(call("read_file", json!({ "path": "a.pdf", "pages": 3 })));
    assert_eq!(last, "1|[page 3 of 3]\n2|The end\n");
}

#[test]
fn a_broken_pdf_is_called_one() {
    let world = World::new();
    world.write("a.pdf", b"%PDF-1.7\n\0\x01\x02");
    assert_has(&world.result_of(read("a.pdf")), &["a.pdf is a PDF that cannot be read"]);
}

#[test]
fn a_notebook_is_read_as_cells_with_short_outputs() {
    let world = World::new();
    world.write("a.ipynb", NOTEBOOK.replace("LONG", &"row ".repeat(10_000)));
    let result = world.result_of(read("a.ipynb"));
    assert_has(&result, &["2|# Café\n3|[cell 2: code]\n4|name = \"a\"", "[image/png left out]"]);
    assert!(result.len() < 2_000 && !result.contains("PIXELS"), "{result}");
}

#[test]
fn a_patch_changes_a_cells_source_and_no_other_byte() {
    let world = with_documents();
    assert_has(&world.result_of(patch("a.ipynb", "\"a\"\nprint", "\"b\"\nrepr")), &["in cell 2"]);
    let expected = NOTEBOOK.replace(r#"\"a\""#, r#"\"b\""#).replace("print", "repr");
    assert_eq!(world.read("a.ipynb"), expected);
}

#[test]
fn apply_patch_changes_a_cell_too() {
    let world = with_documents();
    let input = "*** Begin Patch\n*** Update File: a.ipynb\n-print(name)\n+name\n*** End Patch";
    world.result_of(call("apply_patch", json!({ "input": input })));
    assert_eq!(sources(&world)[1], json!(["name = \"a\"\n", "name"]));
}

#[test]
fn a_patch_adds_and_removes_cells() {
    let world = with_documents();
    world.result_of(patch(
        "a.ipynb",
        "print(name)",
        "[cell: code]\nprint(name)\n[cell: markdown]\nEnd",
    ));
    world.result_of(patch("a.ipynb", "# Café\n", ""));
    assert_eq!(sources(&world), json!([["name = \"a\""], ["print(name)"], ["End"]]));
}

#[test]
fn a_view_of_a_document_is_no_leave_to_replace_it() {
    let world = with_documents();
    let mut client = world.session();
    for file in ["a.pdf", "a.ipynb"] {
        let before = world.read(file);
        world.exchange(&mut client, read(file));
        world.exchange(&mut client, write(file, "text\n"));
        assert_eq!(world.read(file), before);
    }
}

#[test]
fn documents_are_searched_as_they_are_read() {
    let world = with_documents();
    let search = |arguments| world.result_of(call("search_files", arguments));
    assert_eq!(search(json!({ "pattern": "= \"a\"" })), "a.ipynb:4:name = \"a\"");
    assert_has(&search(json!({ "pattern": "Hello" })), &["Skipped PDFs"]);
    assert_eq!(search(json!({ "pattern": "Hello", "path": "a.pdf" })), "a.pdf:2:Hello there");
}
