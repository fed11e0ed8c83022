//! `join`.

use crate::harness::{Sandbox, finish};

fn sides() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.append("dated", "Mar-09 tide,4 \nJan-02 salt,1\nFeb-05 tide,7\nApr-01 kelp,2\n");
    sandbox.append("totals/part-00000", "('tide', 90)\n('reef', 5)\n");
    sandbox.append("totals/part-00001", "('salt', 30)\n('salt', 0)\n");
    sandbox.append("totals/_SUCCESS", "");
    sandbox
}

#[test]
fn every_matching_pair_of_rows_is_listed_by_word() {
    let sandbox = sides();
    let join = |how| sandbox.run(&["join", "dated", "totals", "--how", how]).ok();
    let salt = "salt\tJan-02 1\t30\nsalt\tJan-02 1\t0\n";
    let tide = "tide\tMar-09 4\t90\ntide\tFeb-05 7\t90\n";
    assert_eq!(sandbox.run(&["join", "dated", "totals"]).ok(), [salt, tide].concat());
    assert_eq!(join("left"), ["kelp\tApr-01 2\t\n", salt, tide].concat());
    assert_eq!(join("full"), ["kelp\tApr-01 2\t\nreef\t\t5\n", salt, tide].concat());
}

#[test]
fn a_missing_side_is_null_or_none() {
    let sandbox = sides();
    let arguments = ["join", "-", "totals", "--how", "left", "-o", "json"];
    let json = finish(&mut sandbox.command(&arguments), b"kelp,2\n").ok();
    assert_eq!(json, "[\n  {\"word\": \"kelp\", \"left\": 2, \"right\": null}\n]\n");
    sandbox.run(&["join", "dated", "totals", "--how", "full", "--save", "out"]).ok();
    let saved = std::fs::read_to_string(sandbox.path("out/part-00000")).unwrap();
    assert!(saved.starts_with("('kelp', 'Apr-01 2', None)\n('reef', None, 5)\n"), "{saved}");
}

#[test]
fn a_side_that_cannot_be_read_gives_no_rows() {
    let sandbox = sides();
    sandbox.append("bad", "tide,1\ntide\n");
    let refused = sandbox.run(&["join", "dated", "bad"]);
    assert_eq!(refused.stdout, "");
    refused.refused(1, &["bad, line 2"]);
    sandbox.run(&["join", "absent", "totals"]).refused(1, &["cannot read absent"]);
    sandbox.run(&["join", "-", "-"]).refused(2, &["only one side"]);
}
