//! How the benchmarks report what they measure.

pub fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

/// The median, and the least to the most.
pub fn spread(values: Vec<f64>, digits: usize) -> String {
    let values = sorted(values);
    let (least, median, most) = (values[0], values[values.len() / 2], values[values.len() - 1]);
    format!("{median:.digits$} ({least:.digits$} to {most:.digits$})")
}
