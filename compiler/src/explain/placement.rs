//! Places boxes in rows, and routes arrows between them. `layout` finds the rows and the coordinates.
//!
//! An arrow bends only in the gap between two rows, and crosses a row only in a lane of its own, so it never passes
//! behind a box. (`layout`'s own routing does, and panics on some graphs.)

use layout::adt::dag::NodeHandle;
use layout::core::base::Orientation;
pub use layout::core::geometry::Point;
use layout::core::geometry::Position;
use layout::core::style::StyleAttr;
use layout::std_shapes::shapes::{Arrow, Element, ShapeKind};
use layout::topo::layout::VisualGraph;
use layout::topo::placer::Placer;

/// The room round a box.
const HALO: Point = Point { x: 24.0, y: 38.0 };
/// Arrows keep this far from a box's sides, where its corners are round.
const CORNER: f64 = 20.0;
/// The length of an arrow's head.
const HEAD: f64 = 10.0;

pub struct Placement {
    graph: VisualGraph,
    boxes: Vec<NodeHandle>,
}

impl Placement {
    /// No link joins a box to itself, and no two join the same pair.
    pub fn new(sizes: impl IntoIterator<Item = Point>, links: impl IntoIterator<Item = [usize; 2]>) -> Self {
        let mut graph = VisualGraph::new(Orientation::TopToBottom);
        let add = |size| {
            let element = Element::create(ShapeKind::new_box(""), StyleAttr::simple(), Orientation::TopToBottom, size);
            graph.add_node(Element { pos: Position::new(Point::zero(), size, Point::zero(), HALO), ..element })
        };
        let boxes: Vec<NodeHandle> = sizes.into_iter().map(add).collect();
        links.into_iter().for_each(|[from, to]| graph.add_edge(Arrow::simple(""), boxes[from], boxes[to]));
        graph.to_valid_dag();
        graph.split_long_edges(true);
        let mut placement = Self { graph, boxes };
        (1..placement.graph.dag.num_levels()).for_each(|level| placement.order(level));
        Placer::new(&mut placement.graph).layout(false);
        placement
    }

    /// Puts each box under those that lead to it, and siblings in the order of their links, which is that of the text.
    fn order(&mut self, level: usize) {
        let dag = &mut self.graph.dag;
        let below: Vec<NodeHandle> =
            dag.row(level - 1).iter().flat_map(|&above| dag.successors(above).clone()).collect();
        let mean_place = |node: NodeHandle| {
            let places: Vec<usize> = (0..below.len()).filter(|&place| below[place] == node).collect();
            places.iter().sum::<usize>() as f64 / places.len().max(1) as f64
        };
        dag.row_mut(level).sort_by(|&a, &b| mean_place(a).total_cmp(&mean_place(b)));
    }

    /// A box's top left and bottom right.
    pub fn corners(&self, index: usize) -> (Point, Point) {
        self.graph.pos(self.boxes[index]).bbox(false)
    }

    /// The boxes at a link's ends and the lanes between them, if it leads downward.
    fn descent(&self, from: NodeHandle, to: NodeHandle) -> Option<Vec<NodeHandle>> {
        let graph = &self.graph;
        graph.succ(from).iter().find_map(|&first| {
            let lanes =
                std::iter::successors(Some(first), |&node| graph.is_connector(node).then(|| graph.succ(node)[0]));
            Some([from].into_iter().chain(lanes).collect::<Vec<_>>()).filter(|path| path.last() == Some(&to))
        })
    }

    /// The top and the bottom of a node's row.
    fn row(&self, node: NodeHandle) -> (f64, f64) {
        let corners =
            self.graph.dag.row(self.graph.dag.level(node)).iter().map(|&other| self.graph.pos(other).bbox(false));
        corners.fold((f64::MAX, f64::MIN), |(top, bottom), (start, end)| (top.min(start.y), bottom.max(end.y)))
    }

    /// Where a line that goes on to `other` meets a node.
    fn port(&self, node: NodeHandle, other: NodeHandle, shift: f64) -> f64 {
        let position = self.graph.pos(node);
        let (centre, reach) = (position.center().x, (position.size(false).x / 2.0 - CORNER).max(0.0));
        centre + ((self.graph.pos(other).center().x - centre) / 6.0).clamp(-reach, reach) + shift
    }

    /// A link's way, moved sideways by `shift`, as cubic curves: a start, then two controls and an end for each.
    pub fn route(&self, [from, to]: [usize; 2], shift: f64) -> Vec<Point> {
        let (from, to) = (self.boxes[from], self.boxes[to]);
        let downward = self.descent(from, to);
        let is_upward = downward.is_none();
        let path = downward.or_else(|| self.descent(to, from)).unwrap_or_default();
        let mut points: Vec<Point> = Vec::new();
        for pair in path.windows(2) {
            let (upper, lower) = (pair[0], pair[1]);
            let (exit, entry) = (self.port(upper, lower, shift), self.port(lower, upper, shift));
            let start = Point::new(exit, self.graph.pos(upper).bbox(false).1.y);
            let end = Point::new(entry, self.graph.pos(lower).bbox(false).0.y);
            // The last stretch is straight, for the arrow's head.
            let (top, bottom) = (self.row(upper).1, self.row(lower).0);
            let (top, bottom) = if is_upward { (top + HEAD, bottom) } else { (top, bottom - HEAD) };
            let (bend, straight) = (Point::new(exit, top), Point::new(entry, bottom));
            let middle = f64::midpoint(top, bottom);
            let previous = *points.last().unwrap_or(&start);
            points.extend(points.is_empty().then_some(start));
            points.extend([previous, bend, bend]);
            points.extend([Point::new(exit, middle), Point::new(entry, middle), straight]);
            points.extend([straight, straight, end]);
        }
        if is_upward {
            points.reverse();
        }
        points
    }
}
