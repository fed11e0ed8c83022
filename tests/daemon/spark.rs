//! Compares answers with real PySpark's, in one session on a cluster of two workers.

use crate::harness::{BINARY, Sandbox, finish};
use crate::hdfs::HDFS;

#[test]
#[ignore = "needs PySpark and HDFS"]
fn the_answers_are_sparks() {
    let root = env!("CARGO_MANIFEST_DIR");
    let script = format!("{root}/tests/daemon/scripts/against_spark.py");
    let sandbox = Sandbox::new();
    let mut command = sandbox.program("python3", &[&script, BINARY, &HDFS.url]);
    // On inputs this small, Java's optimizing compiler costs more than it saves.
    command.env("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    let run = finish(command.env("PYTHONPATH", format!("{root}/benches:{root}/examples")), b"");
    assert_eq!(run.code, Some(0), "{}\n{}", run.stdout, run.stderr);
    print!("{}", run.stdout);
}
