//! Cuts the graph into scenes that can be read, and has `dagre` lay each out.
//!
//! A scene is a Hasse diagram: an arrow that a longer path implies is left out. Scenes of one shape share a layout.

use std::collections::{HashMap, HashSet};

use dagre::graph::Graph;
use dagre::{EdgeLabel, LayoutOptions, NodeLabel};
use serde_json::{Value, json};

pub const NODE_SIZE: [f64; 2] = [196.0, 42.0];
/// A scene's own nodes, and all that it shows, which include causes from other scenes.
const OWN_MAX: usize = 96;
const SHOWN_MAX: usize = u128::BITS as usize;
/// A scene stops growing when its nodes have this many causes. Dense graphs are slow to lay out, and can't be read.
const CAUSES_MAX: usize = 140;

/// The number of nodes, and the arrows between their places.
type Shape = (usize, Vec<[usize; 2]>);

pub struct Scenes {
    /// Each node's own scene.
    pub of_node: Vec<usize>,
    pub scenes: Vec<Value>,
    pub layouts: Vec<Value>,
}

/// `causes` lists each node's, which all come before it.
pub fn lay_out(causes: &[Vec<usize>]) -> Scenes {
    let mut effects = vec![Vec::new(); causes.len()];
    causes.iter().enumerate().for_each(|(node, causes)| causes.iter().for_each(|&cause| effects[cause].push(node)));
    let (mut of_node, mut scenes, mut layouts) = (vec![None; causes.len()], Vec::new(), Vec::new());
    let mut known: HashMap<Shape, usize> = HashMap::new();
    for seed in (0..causes.len()).rev() {
        if of_node[seed].is_some() {
            continue;
        }
        let own = grow(seed, [causes, &effects], |node| of_node[node].is_none());
        own.iter().for_each(|&node| of_node[node] = Some(scenes.len()));
        let mut shown = own.clone();
        for &cause in own.iter().flat_map(|&node| &causes[node]) {
            shown.extend((shown.len() < SHOWN_MAX && !shown.contains(&cause)).then_some(cause));
        }
        shown.sort_unstable();
        let layout = *known
            .entry(shape(&shown, |node| if own.contains(&node) { &causes[node] } else { &[] }))
            .or_insert_with_key(|shape| {
                layouts.push(layout(shape));
                layouts.len() - 1
            });
        scenes.push(json!({ "nodes": shown, "layout": layout }));
    }
    Scenes { of_node: of_node.into_iter().flatten().collect(), scenes, layouts }
}

/// The seed's history first, and then whatever else is linked to that.
fn grow(seed: usize, links: [&[Vec<usize>]; 2], is_free: impl Fn(usize) -> bool) -> Vec<usize> {
    let (mut own, mut cause_count) = (vec![seed], links[0][seed].len());
    for links in [&links[..1], &links] {
        let mut next = 0;
        while let Some(&node) = own.get(next) {
            for &other in links.iter().flat_map(|links| &links[node]) {
                if own.len() == OWN_MAX || cause_count >= CAUSES_MAX {
                    return own;
                }
                if is_free(other) && !own.contains(&other) {
                    own.push(other);
                    cause_count += links[0][other].len();
                }
            }
            next += 1;
        }
    }
    own
}

fn shape<'a>(shown: &[usize], causes: impl Fn(usize) -> &'a [usize]) -> Shape {
    let (mut histories, mut arrows) = (Vec::<u128>::new(), Vec::new());
    for (to, &node) in shown.iter().enumerate() {
        let direct: Vec<usize> = causes(node).iter().filter_map(|cause| shown.binary_search(cause).ok()).collect();
        let indirect = direct.iter().fold(0, |history, &from| history | histories[from]);
        arrows.extend(direct.iter().filter(|&&from| indirect >> from & 1 == 0).map(|&from| [from, to]));
        histories.push(direct.iter().fold(indirect, |history, &from| history | 1 << from));
    }
    (shown.len(), arrows)
}

/// Nodes are wide, so a shallow graph with a crowded rank fits a screen better from left to right.
fn goes_across((count, arrows): &Shape) -> bool {
    let mut ranks = vec![0; *count];
    arrows.iter().for_each(|&[from, to]| ranks[to] = ranks[to].max(ranks[from] + 1));
    let depth = ranks.iter().max().map_or(0, |last| last + 1);
    (0..depth).any(|rank| ranks.iter().filter(|&&it| it == rank).count() > depth.max(3))
}

/// Each node's corner, and where each arrow crosses the ranks between its ends. Places are always given as if the
/// graph went down, and the page turns one that goes across.
fn layout(shape @ (count, arrows): &Shape) -> Value {
    let is_across = goes_across(shape);
    let (size @ [width, height], [nodesep, ranksep]) =
        if is_across { ([NODE_SIZE[1], NODE_SIZE[0]], [12.0, 64.0]) } else { (NODE_SIZE, [24.0, 28.0]) };
    let names: Vec<String> = (0..*count).map(|place| place.to_string()).collect();
    let mut graph = Graph::new();
    for name in &names {
        graph.set_node(name.clone(), Some(NodeLabel { width, height, ..NodeLabel::default() }));
    }
    for &[from, to] in arrows {
        // A node with one cause stays near it, however late its own effects are.
        let weight = if arrows.iter().filter(|arrow| arrow[1] == to).count() == 1 { 2 } else { 1 };
        graph.set_edge(
            names[from].as_str(),
            names[to].as_str(),
            Some(EdgeLabel { weight, ..EdgeLabel::default() }),
            None,
        );
    }
    // Keeping the first of equally good orders keeps events in their order of time.
    dagre::layout(
        &mut graph,
        Some(LayoutOptions { nodesep, ranksep, tie_keep_first: true, ..LayoutOptions::default() }),
    );
    let centre = |name: &String| graph.node(name).and_then(|node| Some([node.x?, node.y?])).unwrap_or_default();
    let centres: Vec<[f64; 2]> = names.iter().map(centre).collect();
    let rows: HashSet<i64> = centres.iter().map(|[_, y]| *y as i64).collect();
    let edge = |&[from, to]: &[usize; 2]| {
        let points = graph.edge(&names[from], &names[to], None).map_or(&[][..], |edge| &edge.points);
        let lanes = points.iter().map(|point| [point.x as i64, point.y as i64]).filter(|[_, y]| rows.contains(y));
        json!({ "from": from, "to": to, "lanes": lanes.collect::<Vec<_>>() })
    };
    let extent = |axis: usize| centres.iter().map(|centre| centre[axis] + size[axis] / 2.0).fold(0.0, f64::max);
    json!({
        "isAcross": is_across,
        "extent": [extent(0), extent(1)],
        "corners": centres.iter().map(|[x, y]| [(x - width / 2.0) as i64, (y - height / 2.0) as i64]).collect::<Vec<_>>(),
        "edges": arrows.iter().map(edge).collect::<Vec<_>>(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_arrow_that_a_path_implies_is_left_out() {
        let causes = [vec![], vec![0], vec![0, 1], vec![0, 2], vec![0]];
        assert_eq!(shape(&[0, 1, 2, 3, 4], |node| &causes[node]), (5, vec![[0, 1], [1, 2], [2, 3], [0, 4]]));
    }

    #[test]
    fn each_node_is_in_its_scene_clear_of_the_others_and_after_its_causes() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut causes_of = |node: usize| {
            let causes = (0..random.usize(..3).min(node)).map(|_| random.usize(node.saturating_sub(12)..node));
            Vec::from_iter(causes.collect::<std::collections::BTreeSet<_>>())
        };
        let causes: Vec<Vec<usize>> = (0..220).map(&mut causes_of).collect();
        let Scenes { of_node, scenes, layouts } = lay_out(&causes);
        assert_eq!(of_node.len(), causes.len());
        for (node, &scene) in of_node.iter().enumerate() {
            let shown: Vec<usize> = serde_json::from_value(scenes[scene]["nodes"].clone()).unwrap();
            let layout = &layouts[scenes[scene]["layout"].as_u64().unwrap() as usize];
            let corners: Vec<[f64; 2]> = serde_json::from_value(layout["corners"].clone()).unwrap();
            let own = corners[shown.binary_search(&node).unwrap()];
            for (other, corner) in shown.iter().zip(&corners).filter(|(other, _)| **other != node) {
                let turn = usize::from(layout["isAcross"] == true);
                assert!((0..2).any(|axis| (corner[axis] - own[axis]).abs() >= NODE_SIZE[axis ^ turn]));
                assert!(!causes[node].contains(other) || corner[1] < own[1]);
            }
        }
    }
}
