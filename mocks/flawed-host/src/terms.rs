//! The limits and forms that the host declares, and those that it keeps.

use hostcheck_protocol::current::{Declared, HelperForm};

use crate::Flaw;

const MIB: u64 = 1024 * 1024;

impl Flaw {
    /// Whether it departs from the contract's numbers or forms, and says so.
    pub fn has_own_terms(self) -> bool {
        self.declared() != Declared::default()
    }

    pub(crate) fn declared(self) -> Declared {
        let mut terms = Declared::default();
        match self {
            Self::GenerousLimits | Self::DeclaresLimitAndWaits => {
                (terms.helper_time_limit_ms, terms.helper_output_limit_bytes) = (30_000, MIB);
            }
            Self::OwnForms
            | Self::OverstatesLimits
            | Self::UnderstatesLimits
            | Self::UsesFirstLineOfValue
            | Self::UsesUndeclaredWord
            | Self::UsesUndeclaredToolNames => {
                (terms.helper_time_limit_ms, terms.helper_output_limit_bytes) = (8000, MIB / 2);
                (terms.lookup_time_limit_ms, terms.lookup_size_limit_bytes) = (5000, MIB / 2);
                terms.helper_prints = HelperForm::Value;
                terms.helper_word = "credential command".into();
                terms.only_model_calls = true;
                terms.tool_name = Some("{server}.{tool}".into());
            }
            _ => {}
        }
        terms
    }

    /// What the host really does.
    pub(crate) fn kept(self) -> Declared {
        let mut terms = self.declared();
        let limits = [
            &mut terms.helper_time_limit_ms,
            &mut terms.helper_output_limit_bytes,
            &mut terms.lookup_time_limit_ms,
            &mut terms.lookup_size_limit_bytes,
        ];
        match self {
            Self::OverstatesLimits => limits.into_iter().for_each(|limit| *limit /= 2),
            Self::UnderstatesLimits => limits.into_iter().for_each(|limit| *limit *= 2),
            Self::UsesUndeclaredWord => terms.helper_word = "helper".into(),
            Self::UsesUndeclaredToolNames => terms.tool_name = Some("{server}_{tool}".into()),
            _ => {}
        }
        terms
    }
}
