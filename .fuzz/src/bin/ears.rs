//! Markdown, its EARS sentences, and the models that they state.

#![no_main]

use homeostat::requirement::ears::Review;
use homeostat::stage::sentence::Understanding;

libfuzzer_sys::fuzz_target!(|text: &str| {
    for found in Review::of_markdown("fuzz.md".as_ref(), text).requirements {
        assert!(found.line <= text.split('\n').count());
        drop(Understanding::of(&found.statement).map(|it| (it.fields(), it.scenario(), it.remarks())));
    }
});
