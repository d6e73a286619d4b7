//! Web chat in a browser.

use fantoccini::key::Key;
use serde_json::Value;

use super::{Browser, until};

/// The chat is in a shadow root, which selectors do not reach.
pub struct Widget<'b>(pub &'b Browser);

impl Widget<'_> {
    pub async fn run(&self, script: &str) -> Value {
        self.0
            .run(&format!(
                "const root = document.querySelector('#handraise-chat')?.shadowRoot; {script}"
            ))
            .await
    }

    pub async fn shows(&self, selector: &str, part: &str) {
        let script = format!(
            "return [...root?.querySelectorAll({selector:?}) ?? []].some((own) => own.checkVisibility() && own.innerText.includes({part:?}))"
        );
        until(&format!("{part:?} in {selector}"), async || {
            (self.run(&script).await == true).then_some(())
        })
        .await;
    }

    /// Presses a button by keyboard.
    pub async fn press(&self, label: &str) {
        let script = format!(
            "const button = [...root?.querySelectorAll('button:enabled') ?? []].find((own) => own.checkVisibility() && (own.ariaLabel ?? own.innerText).startsWith({label:?}));
             button?.focus(); return Boolean(button)"
        );
        until(label, async || (self.run(&script).await == true).then_some(())).await;
        self.0.press(&Key::Enter).await;
    }

    pub async fn write(&self, text: &str) {
        self.run("root.querySelector('textarea').focus()").await;
        self.0.press(&format!("{text}{}", Key::Enter)).await;
    }
}
