//! Draws latency by percentile, both on logarithmic scales, with a line for each percentile file.

use std::io;
use std::path::{Path, PathBuf};

use argh::FromArgs;
use plotters::prelude::*;

use super::Error;
use super::latency::read_percentile_file;

const SIZE_PIXELS: (u32, u32) = (900, 500);
const FONT: &str = "sans-serif";
/// The chart ends at this many nines: 99.999%.
const NINES_MAX: f64 = 5.0;
const LATENCY_MIN_MS: f64 = 0.001;
/// Okabe and Ito's, which readers with any colour vision can tell apart.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(230, 159, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(86, 180, 233),
];

/// Draw latency by percentile from --hgrm files, on one SVG chart.
#[derive(Debug, FromArgs)]
#[argh(subcommand, name = "plot", example = "{command_name} latency.svg ringmq.hgrm activemq.hgrm")]
pub struct Plot {
    /// the SVG file to write
    #[argh(positional)]
    output: PathBuf,
    /// percentile files; each one's name labels its line
    #[argh(positional)]
    inputs: Vec<PathBuf>,
    /// the chart's title
    #[argh(option, default = "\"Latency by percentile\".into()")]
    title: String,
}

struct Line {
    label: String,
    /// Nines, and milliseconds.
    points: Vec<(f64, f64)>,
}

impl Line {
    fn read(path: &Path) -> io::Result<Self> {
        let rows = read_percentile_file(&std::fs::read_to_string(path)?).into_iter();
        let points = rows.map(|(rarity, ms)| (rarity.log10(), ms.max(LATENCY_MIN_MS)));
        let points: Vec<_> = points.filter(|(nines, _)| (0.0..=NINES_MAX).contains(nines)).collect();
        if points.is_empty() {
            return Err(io::Error::other("no percentiles in this file; `ringmq bench --hgrm FILE` writes them"));
        }
        Ok(Self { label: path.file_stem().unwrap_or_default().to_string_lossy().into(), points })
    }
}

pub fn draw(plot: &Plot) -> Result<(), Error> {
    if plot.inputs.is_empty() || plot.output.extension().is_none_or(|extension| extension != "svg") {
        return Err(Error::Shape("name the .svg file to write, and then at least one percentile file"));
    }
    let lines: Result<Vec<_>, _> = plot.inputs.iter().map(|path| Line::read(path).map_err(Error::at(path))).collect();
    render(plot, &lines?).map_err(io::Error::other).map_err(Error::at(&plot.output))
}

fn render(plot: &Plot, lines: &[Line]) -> Result<(), DrawingAreaErrorKind<io::Error>> {
    let points = || lines.iter().flat_map(|line| &line.points);
    let nines = points().map(|point| point.0).fold(1.0, f64::max).ceil();
    let decade_low = points().map(|point| point.1).fold(f64::MAX, f64::min).log10().floor();
    let decade_high = points().map(|point| point.1).fold(0.0, f64::max).log10().floor() + 1.0;

    let area = SVGBackend::new(&plot.output, SIZE_PIXELS).into_drawing_area();
    area.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&area)
        .caption(&plot.title, (FONT, 22))
        .margin(16)
        .margin_right(40)
        .x_label_area_size(44)
        .y_label_area_size(64)
        .build_cartesian_2d(0.0..nines, (10_f64.powf(decade_low)..10_f64.powf(decade_high)).log_scale())?;
    chart
        .configure_mesh()
        .x_desc("Percentile")
        .x_labels(nines as usize + 1)
        .x_max_light_lines(0)
        .x_label_formatter(&|nines| {
            format!("{:.*}%", (*nines as usize).saturating_sub(2), 100.0 - 10_f64.powf(2.0 - nines))
        })
        .y_label_formatter(&|ms| if *ms < 0.9999 { format!("{:.0} µs", ms * 1e3) } else { format!("{ms:.0} ms") })
        .label_style((FONT, 16))
        .light_line_style(BLACK.mix(0.05))
        .draw()?;
    for (line, colour) in lines.iter().zip(COLOURS.iter().cycle()) {
        let style = colour.stroke_width(2);
        let series = chart.draw_series(LineSeries::new(line.points.iter().copied(), style))?;
        series.label(&line.label).legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], style));
    }
    chart
        .configure_series_labels()
        .position(SeriesLabelPosition::UpperLeft)
        .label_font((FONT, 16))
        .background_style(WHITE)
        .border_style(BLACK.mix(0.3))
        .draw()?;
    area.present()
}
