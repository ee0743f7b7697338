//! Draws the diagrams, one under another.
//!
//! All text goes through `escape`, and the document refers to nothing outside itself.

use super::brief;
use super::diagram::{Diagram, Shape, Stroke};
use super::outline::count;
use super::placement::{Placement, Point};
use super::query::QueryView;
use super::study::Study;

const RULES_DRAWN_MAX: usize = 40;
const MARGIN: f64 = 20.0;
/// Of the monospace font.
const CHARACTER_WIDTH: f64 = 7.3;
const LINE_HEIGHT: f64 = 16.0;
const LOOP_WIDTH: f64 = 14.0;
const LABEL_COLUMNS: usize = 44;
const CAPTION_COLUMNS: usize = 110;

const LEGEND: &str = "A dashed arrow forks: it starts a copy, and its source goes on. \
    A match or a failure under an operator (yellow) is reported to that operator.";
const STYLE: &str = "text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1f2328}\
    .title{font-weight:bold}.note{fill:#59636e}.middle{text-anchor:middle}\
    rect{stroke-width:1.5}.page,.label{fill:#fff}.label{stroke:#d1d9e0;stroke-width:1}\
    .start{fill:#f0f2f4;stroke:#59636e}.state{fill:#ddf0ff;stroke:#0969da}.operator{fill:#fff3c4;stroke:#9a6700}\
    .match{fill:#d6f8de;stroke:#1a7f37;stroke-width:3}.fail{fill:#ffe5e3;stroke:#cf222e}\
    path{fill:none;stroke:#454c54;stroke-width:1.4}.failure{stroke:#cf222e}.fork{stroke-dasharray:5 4}\
    .headed{marker-end:url(#head)}line{stroke:#d1d9e0}";
const ARROWHEAD: &str = "<marker id=\"head\" viewBox=\"0 0 10 8\" refX=\"10\" refY=\"4\" markerWidth=\"7\" \
    markerHeight=\"6\" orient=\"auto\"><polygon points=\"0,0 10,4 0,8\" fill=\"#454c54\"/></marker>";

fn escape(text: &str) -> String {
    let text = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    text.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}")
}

/// Breaks at spaces. A drawing sets quotations apart by itself, so their backticks go.
fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.replace('`', "").split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < columns => *line += &format!(" {word}"),
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

fn width(line: &str) -> f64 {
    // From here on, scripts are mostly two columns wide.
    line.chars().map(|c| if c < '\u{2e80}' { CHARACTER_WIDTH } else { 2.0 * CHARACTER_WIDTH }).sum()
}

/// Markup, and how far it reaches.
#[derive(Default)]
struct Canvas {
    markup: String,
    width: f64,
    height: f64,
}

pub fn document(study: &Study) -> String {
    let mut page = Canvas { height: MARGIN, ..Canvas::default() };
    page.caption("note", LEGEND);
    for view in study.statements().take(RULES_DRAWN_MAX) {
        let y = page.height + MARGIN / 2.0;
        page.markup += &format!("<line x1=\"0\" x2=\"100%\" y1=\"{y:.0}\" y2=\"{y:.0}\"/>\n");
        page.height += MARGIN;
        page.caption("title", &view.main.title());
        page.caption("note", &brief(&view));
        let plain = || vec![(None, Diagram::of(&view.main))];
        for (caption, diagram) in QueryView::of(&view).map_or_else(plain, |query| query.diagrams()) {
            caption.iter().for_each(|caption| page.caption("note", caption));
            match diagram {
                Some(diagram) => page.place(&draw(&diagram)),
                None => page.caption("note", "It is too large to draw."),
            }
        }
    }
    if study.statements().len() > RULES_DRAWN_MAX {
        page.height += MARGIN;
        page.caption(
            "title",
            &format!("Not drawn: {}.", count(study.statements().len() - RULES_DRAWN_MAX, "more rule")),
        );
    }
    let (width, height, markup) = (page.width + MARGIN, page.height + MARGIN, page.markup);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width:.0}\" height=\"{height:.0}\" \
         viewBox=\"0 0 {width:.0} {height:.0}\">\n<style>{STYLE}</style>\n<defs>{ARROWHEAD}</defs>\n\
         <rect class=\"page\" width=\"100%\" height=\"100%\"/>\n{markup}</svg>\n"
    )
}

/// A shape or a label, with its text wrapped.
struct TextBox {
    class: &'static str,
    lines: Vec<String>,
}

impl TextBox {
    fn new(class: &'static str, text: &[String]) -> Self {
        Self { class, lines: text.iter().flat_map(|line| wrap(line, LABEL_COLUMNS)).collect() }
    }

    fn size(&self) -> Point {
        let widest = self.lines.iter().map(|line| width(line)).fold(0.0, f64::max);
        let padding = if self.class == "label" { Point::new(18.0, 8.0) } else { Point::new(36.0, 14.0) };
        Point::new(widest, self.lines.len() as f64 * LINE_HEIGHT).add(padding)
    }
}

fn draw(diagram: &Diagram) -> Canvas {
    let class = |shape| match shape {
        Shape::Start => "start",
        Shape::State => "state",
        Shape::Operator => "operator",
        Shape::Match => "match",
        Shape::Fail => "fail",
    };
    let mut boxes: Vec<TextBox> =
        diagram.shapes.iter().map(|(shape, text)| TextBox::new(class(*shape), text)).collect();
    let mut links = Vec::new();
    // Each line's ends, its class, and how far it is moved aside.
    let mut lines = Vec::new();
    for arrow in &diagram.arrows {
        let class = match arrow.stroke {
            Stroke::Move | Stroke::Return => "move",
            Stroke::Failure => "failure",
            Stroke::Fork => "fork",
        };
        let (mut from, is_loop) = (arrow.from, arrow.from == arrow.to);
        let shift = if is_loop { LOOP_WIDTH / 2.0 } else { 0.0 };
        let downward = |from, to| if arrow.stroke == Stroke::Return { [to, from] } else { [from, to] };
        // A label is a box of its own, so that nothing is laid over it.
        if !arrow.label.is_empty() {
            links.push(downward(from, boxes.len()));
            lines.push(([from, boxes.len()], class.to_owned(), -shift));
            from = boxes.len();
            boxes.push(TextBox::new("label", &arrow.label));
        }
        links.extend((!is_loop).then_some(downward(from, arrow.to)));
        lines.push(([from, arrow.to], format!("{class} headed"), shift));
    }
    let placement = Placement::new(boxes.iter().map(TextBox::size), links);
    let mut canvas = Canvas::default();
    lines.iter().for_each(|(ends, class, shift)| canvas.curve(class, &placement.route(*ends, *shift)));
    boxes.iter().enumerate().for_each(|(index, text)| canvas.shape(placement.corners(index), text));
    canvas
}

impl Canvas {
    fn reach(&mut self, point: Point) {
        (self.width, self.height) = (self.width.max(point.x), self.height.max(point.y));
    }

    fn text(&mut self, class: &str, Point { x, y }: Point, text: &str) {
        self.markup += &format!("<text class=\"{class}\" x=\"{x:.0}\" y=\"{y:.0}\">{}</text>\n", escape(text));
    }

    fn caption(&mut self, class: &str, text: &str) {
        for line in wrap(text, CAPTION_COLUMNS) {
            self.reach(Point::new(MARGIN + width(&line), self.height + LINE_HEIGHT));
            self.text(class, Point::new(MARGIN, self.height), &line);
        }
    }

    fn place(&mut self, drawing: &Canvas) {
        self.markup += &format!("<g transform=\"translate({MARGIN} {:.0})\">\n{}</g>\n", self.height, drawing.markup);
        self.reach(Point::new(MARGIN + drawing.width, self.height + drawing.height));
    }

    fn shape(&mut self, (start, end): (Point, Point), TextBox { class, lines }: &TextBox) {
        let (Point { x, y }, size, centre) = (start, end.sub(start), start.add(end).scale(0.5));
        let radius = if matches!(*class, "label" | "operator") { 3 } else { 15 };
        self.markup += &format!(
            "<rect class=\"{class}\" x=\"{x:.0}\" y=\"{y:.0}\" width=\"{:.0}\" height=\"{:.0}\" rx=\"{radius}\"/>\n",
            size.x, size.y
        );
        for (row, line) in lines.iter().enumerate() {
            let baseline = centre.y + (row as f64 + 0.75 - lines.len() as f64 / 2.0) * LINE_HEIGHT;
            self.text("middle", Point::new(centre.x, baseline), line);
        }
        self.reach(end);
    }

    fn curve(&mut self, class: &str, points: &[Point]) {
        points.iter().for_each(|&point| self.reach(point));
        let pairs: Vec<String> = points.iter().map(|Point { x, y }| format!("{x:.0},{y:.0}")).collect();
        let [start, curves @ .., _, _, end] = &pairs[..] else { return };
        // A route ends in a straight line, which gives the arrow's head its direction.
        self.markup += &format!("<path class=\"{class}\" d=\"M{start} C{} L{end}\"/>\n", curves.join(" "));
    }
}
