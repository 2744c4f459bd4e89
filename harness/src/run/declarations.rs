//! A host's declarations, in words for the record.

use hostcheck_protocol::current::{Declared, HelperForm};

pub fn own_limits(declared: &Declared) -> Vec<String> {
    let describe = |terms: &Declared| {
        [
            format!("a helper gets {}", time(terms.helper_time_limit_ms)),
            format!("a helper may print {}", size(terms.helper_output_limit_bytes)),
            format!("a lookup gets {}", time(terms.lookup_time_limit_ms)),
            format!("a lookup's answer may have {}", size(terms.lookup_size_limit_bytes)),
        ]
    };
    let usual = describe(&Declared::default());
    describe(declared).into_iter().filter(|limit| !usual.contains(limit)).collect()
}

pub fn own_forms(declared: &Declared) -> Vec<String> {
    let mut forms = Vec::new();
    if declared.helper_prints == HelperForm::Value {
        forms.push("A helper prints one value, so the scenarios on a helper's JSON and its choice of names are left out.".into());
    }
    if declared.helper_word != Declared::default().helper_word {
        forms.push(format!("Its word for a helper is \"{}\".", declared.helper_word));
    }
    forms.extend(declared.only_model_calls.then(|| "Only its model can call a tool.".into()));
    forms.extend(declared.tool_name.iter().map(|name| format!("Its model sees a tool as {name}.")));
    forms
}

fn time(ms: u64) -> String {
    format!("{} s", ms as f64 / 1000.0)
}

fn size(bytes: u64) -> String {
    match bytes.trailing_zeros() {
        20.. => format!("{} MiB", bytes >> 20),
        10.. => format!("{} KiB", bytes >> 10),
        _ => format!("{bytes} bytes"),
    }
}
