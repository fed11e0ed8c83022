//! Runs the example notebook from top to bottom.

use std::path::Path;

use serde_json::Value;

use crate::harness::{BINARY, Sandbox, finish};

#[test]
#[ignore = "needs Jupyter, pandas and matplotlib"]
fn the_notebook_counts_asks_and_plots() {
    let (sandbox, binaries) = (Sandbox::new(), Path::new(BINARY).parent().unwrap());
    let notebook = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/word_count.ipynb");
    let ran = sandbox.path("ran.ipynb");
    let arguments = ["execute", notebook, "--output", ran.to_str().unwrap()];
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    finish(sandbox.program("jupyter", &arguments).env("PATH", path), b"").ok();

    let ran: Value = serde_json::from_slice(&std::fs::read(ran).unwrap()).unwrap();
    let outputs =
        ran["cells"].as_array().unwrap().iter().filter_map(|cell| cell["outputs"].as_array());
    let outputs = outputs.flatten().collect::<Vec<_>>();
    let plots = outputs.iter().filter(|output| output["data"]["image/png"].is_string());
    assert_eq!(plots.count(), 2);
    let logged: String = outputs.iter().map(|output| output["text"].to_string()).collect();
    assert!(!logged.contains("Warning"), "{logged}");
    let shown: String =
        outputs.iter().map(|output| output["data"]["text/plain"].to_string()).collect();
    assert!(["tide", "సముద్రం", "storm"].iter().all(|word| shown.contains(word)), "{shown}");
}
