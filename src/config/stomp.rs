//! The settings of STOMP on one port.

use super::declare::settings;

settings! {
    pub struct StompOptions {
        /// Stands in for a `heart-beat` header that a client leaves out.
        default_heart_beat: String = "0,0".into() => |text: &String| parse_heart_beat(text).map(drop),
        /// For how many of its own intervals a client may be silent. 0 is for ever.
        heart_beat_grace: f64 = 1.5,
    }
}

/// The milliseconds between the client's heart-beats, and between the broker's.
pub fn parse_heart_beat(text: &str) -> Result<[u32; 2], String> {
    let periods = text.split_once(',').and_then(|(x, y)| Some([x.trim().parse().ok()?, y.trim().parse().ok()?]));
    periods.ok_or_else(|| "A heart-beat is two numbers of milliseconds, such as 10000,10000".into())
}
