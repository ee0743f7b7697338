//! A program bound to layouts and an instruction set: what is worked out once, before the program runs.
//!
//! State names sites and key spaces by the machine's numbers, not the program's. A wiring that follows another gives a
//! rule that keeps its state the numbers that it had, so a swap touches no state. Rules that are gone stay on, *retired*,
//! until their state has been freed.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use crate::account::Account;
use crate::error::SetupError;
use crate::layout::Layout;
use crate::machine::{Native, PackedSite, Plan, Slider, frame_charges};
use crate::port::Port;
use crate::program::Program;
use crate::schema::EventType;
use crate::simd::{Isa, Sieve};
use crate::tables::{
    Body, Condition, Effect, Head, Input, PANES_SITE, PatternBody, Rule, Site, Statement, Tables, Wait, WaitKey,
};

pub(crate) struct Wiring {
    pub program: Program,
    pub isa: Isa,
    /// Those that the caller gave.
    layouts: Vec<Option<Layout>>,
    pub ports: Vec<Port>,
    /// The program's, and then the retired.
    pub rules: Vec<Arc<Cx>>,
    /// The last rule of each statement.
    main_rules: Vec<u32>,
    /// For each table and named window, the queries that read it.
    readers: HashMap<u32, Vec<u32>>,
    /// For each site of the machine.
    pub listeners: Vec<Listener>,
    /// More than any key space of the machine.
    pub spaces: u32,
    /// Rules must act strictly in their order, since one sets a variable that a later one may read.
    pub sets_variables: bool,
    pub native: Option<Native>,
}

/// The rule that a routine works for.
#[derive(Clone)]
pub(crate) struct Cx {
    pub rule: Rule,
    pub id: u32,
    /// Where the rule's sites start among the machine's.
    pub first_site: u32,
    pub has_plain_rows: bool,
    pub account: Arc<Account>,
    /// For each node, the words that one of its frames is charged.
    pub charges: Box<[u32]>,
    pub plan: Option<Box<Plan>>,
    pub statement: u32,
    /// The rules of its statement.
    pub parts: Range<u32>,
    /// Its id in the wiring before, if it takes over state from there.
    pub earlier_id: Option<u32>,
    pub is_retired: bool,
    pub program: Program,
}

impl Cx {
    /// Whether it opens the partitions of a context before any pattern sees the event.
    pub fn opens_early(&self) -> bool {
        matches!(self.rule.output.effect, Effect::Feed { input: Input::Open { is_early: true }, .. })
    }

    /// Each rule has at least one, by which its lists name it.
    pub fn sites(&self) -> Range<u32> {
        self.first_site..self.first_site + site_count(&self.rule)
    }
}

/// What a site does with an event, with all that it needs at hand.
pub(crate) enum Listener {
    Packed(Arc<PackedSite>),
    Wait {
        cx: Arc<Cx>,
        site: u32,
        wait: Box<Wait>,
    },
    /// The site of a slider's feeder, or of its window.
    Slider(Slider),
    /// It sees no event, and has runs to free.
    Retired(Arc<PackedSite>),
    Nothing,
}

/// A rule in which an event starts something.
pub(crate) struct Starter {
    pub cx: Arc<Cx>,
    pub packed: Option<Arc<PackedSite>>,
}

/// The rules that one condition wakes.
pub(crate) struct Wakes {
    /// The sites with no key.
    pub sites: Box<[u32]>,
    pub starters: Box<[Starter]>,
}

/// The wiring that is running, and for each new statement the one there whose state it takes.
pub(crate) type Earlier<'a> = (&'a Wiring, &'a [Option<usize>]);

fn site_count(rule: &Rule) -> u32 {
    rule.sites.len().max(1) as u32
}

impl Site {
    fn key_mut(&mut self) -> Option<&mut WaitKey> {
        match self {
            Site::Wait(wait) => wait.key.as_mut(),
            Site::Packed(packed) => packed.key.as_mut(),
            _ => None,
        }
    }

    pub(crate) fn space(&self) -> Option<u32> {
        match self {
            Site::Wait(wait) => wait.key.as_ref().map(|key| key.space),
            Site::Packed(packed) => packed.key.as_ref().map(|key| key.space),
            _ => None,
        }
    }
}

/// The program's rules, as yet with no sites unless they keep their state.
fn live_rules(program: &Program, earlier: Option<Earlier<'_>>) -> Vec<Cx> {
    let source_of =
        |statement: usize| earlier.and_then(|(wiring, sources)| Some((wiring, wiring.main_rule(sources[statement]?))));
    // They are made together so that they lie together, since every row counts in one.
    let account = |(statement, table): (usize, &Statement)| {
        source_of(statement).map_or_else(|| Arc::new(Account::new(table.cap)), |(_, main)| main.account.clone())
    };
    let accounts: Vec<Arc<Account>> = program.tables().statements.iter().enumerate().map(account).collect();
    let mut rules = Vec::new();
    for ((statement, (_, parts)), account) in (0..).zip(program.tables().parts()).zip(accounts) {
        let source = source_of(statement as usize);
        for id in parts.clone() {
            let rule = program.tables().rules[id as usize].clone();
            let source = source.map(|(wiring, main)| wiring.cx(main.parts.start + id - parts.start));
            rules.push(Cx {
                id,
                first_site: source.map_or(0, |cx| cx.first_site),
                has_plain_rows: rule.has_plain_rows(),
                account: account.clone(),
                charges: frame_charges(&rule),
                plan: if let Body::Query(query) = &rule.body {
                    Some(Box::new(Plan::new(program.tables(), query)))
                } else {
                    None
                },
                statement,
                parts: parts.clone(),
                earlier_id: source.map(|cx| cx.id),
                is_retired: false,
                program: program.clone(),
                rule,
            });
        }
    }
    rules
}

/// Adds the earlier rules that have no successor, and may still hold state.
fn add_retired(rules: &mut Vec<Cx>, earlier: &Wiring) {
    let kept: HashSet<u32> = rules.iter().filter_map(|cx| cx.earlier_id).collect();
    // The engine may free the last of a statement's state at any moment, so its account is read just once.
    let is_left = |cx: &&Arc<Cx>| !kept.contains(&cx.id) && (!cx.is_retired || cx.account.words.get() > 0);
    for main in earlier.rules.iter().filter(|cx| cx.id + 1 == cx.parts.end).filter(is_left) {
        let parts = rules.len() as u32..rules.len() as u32 + main.parts.len() as u32;
        for (id, old) in parts.clone().zip(main.parts.clone()) {
            rules.push(Cx {
                id,
                parts: parts.clone(),
                earlier_id: Some(old),
                is_retired: true,
                ..earlier.cx(old).clone()
            });
        }
    }
}

/// Gives each new rule sites in a gap between those that are taken, or after them.
fn place_sites(rules: &mut [Cx]) {
    let mut taken: Vec<Range<u32>> = rules.iter().filter(|cx| cx.earlier_id.is_some()).map(Cx::sites).collect();
    taken.sort_unstable_by_key(|sites| std::cmp::Reverse(sites.start));
    let mut next = 0;
    for cx in rules.iter_mut().filter(|cx| cx.earlier_id.is_none()) {
        while let Some(sites) = taken.pop_if(|sites| sites.start < next + site_count(&cx.rule)) {
            next = sites.end;
        }
        cx.first_site = next;
        next = cx.sites().end;
    }
}

/// The machine's number for each of the program's key spaces, or `None` if the state that is kept disagrees on one.
fn number_spaces(count: u32, rules: &[Cx], earlier: Option<&Wiring>) -> Option<Vec<u32>> {
    let (mut numbers, mut owners) = (HashMap::new(), HashMap::new());
    for (cx, earlier) in
        rules.iter().filter(|cx| !cx.is_retired).filter_map(|cx| Some((cx, earlier?.cx(cx.earlier_id?))))
    {
        for (space, number) in
            cx.rule.sites.iter().zip(&earlier.rule.sites).filter_map(|(new, old)| new.space().zip(old.space()))
        {
            (*numbers.entry(space).or_insert(number) == number && *owners.entry(number).or_insert(space) == space)
                .then_some(())?;
        }
    }
    let mut unused = (0..).filter(|number| !owners.contains_key(number));
    (0..count).map(|space| numbers.get(&space).copied().or_else(|| unused.next())).collect()
}

fn readers(tables: &Tables) -> HashMap<u32, Vec<u32>> {
    let mut readers: HashMap<u32, Vec<u32>> = HashMap::new();
    for (id, rule) in (0..).zip(&tables.rules) {
        if let Body::Query(query) = &rule.body {
            query
                .owners()
                .collect::<HashSet<u32>>()
                .into_iter()
                .for_each(|owner| readers.entry(owner).or_default().push(id));
        }
    }
    readers
}

impl Wiring {
    pub fn readers(&self, owner: u32) -> &[u32] {
        self.readers.get(&owner).map_or(&[], |readers| readers)
    }

    pub fn new(
        program: &Program,
        layouts: Vec<Option<Layout>>,
        isa: Isa,
        earlier: Option<Earlier<'_>>,
    ) -> Result<Self, SetupError> {
        let tables = program.tables();
        let mut rules = live_rules(program, earlier);
        let earlier = earlier.map(|(wiring, _)| wiring);
        earlier.into_iter().for_each(|earlier| add_retired(&mut rules, earlier));
        place_sites(&mut rules);
        let spaces = number_spaces(tables.spaces, &rules, earlier).ok_or(SetupError::Keys)?;
        let sites = rules.iter_mut().filter(|cx| !cx.is_retired).flat_map(|cx| &mut cx.rule.sites);
        sites.filter_map(Site::key_mut).for_each(|key| key.space = spaces[key.space as usize]);

        let mut wiring = Self {
            program: program.clone(),
            isa,
            layouts,
            ports: Vec::new(),
            native: None,
            readers: readers(tables),
            main_rules: tables.parts().map(|(_, parts)| parts.end - 1).collect(),
            listeners: (0..rules.iter().map(|cx| cx.sites().end).max().unwrap_or(0))
                .map(|_| Listener::Nothing)
                .collect(),
            rules: rules.into_iter().map(Arc::new).collect(),
            spaces: spaces.iter().max().map_or(0, |last| last + 1),
            sets_variables: tables.rules.iter().any(|rule| matches!(rule.output.effect, Effect::Assign { .. })),
        };
        for cx in &wiring.rules {
            for (site, table) in (0..).zip(&cx.rule.sites) {
                wiring.listeners[(cx.first_site + site) as usize] = match (table, cx.is_retired) {
                    (Site::Packed(packed), false) => Listener::Packed(Arc::new(PackedSite::new(cx, site, packed))),
                    (Site::Packed(packed), true) => Listener::Retired(Arc::new(PackedSite::new(cx, site, packed))),
                    (Site::Wait(wait), false) => Listener::Wait { cx: cx.clone(), site, wait: Box::new(wait.clone()) },
                    _ => Listener::Nothing,
                };
            }
        }
        for (feeder, slider) in Slider::all(&wiring) {
            for site in [feeder.first_site, wiring.cx(feeder.id + 1).first_site + PANES_SITE] {
                wiring.listeners[site as usize] = Listener::Slider(slider.clone());
            }
        }
        for ((index, table), event_type) in tables.types.iter().enumerate().zip(program.event_types()) {
            let layout = wiring.layouts[index].clone().unwrap_or_else(|| Layout::native(&table.schema));
            layout.check(&table.schema)?;
            let mut table = table.clone();
            table.network.probes.iter_mut().for_each(|probe| probe.space = spaces[probe.space as usize]);
            wiring.ports.push(Port::new(event_type, &table, &layout, isa, &wiring));
        }
        if let Some((native, entrances)) = Native::new(&wiring) {
            wiring.native = Some(native);
            for (port, entrances) in wiring.ports.iter_mut().zip(entrances) {
                port.entrances = entrances;
                if port.has_native_code() {
                    port.sieve.iter_mut().for_each(Sieve::only_wake);
                }
            }
        }
        Ok(wiring)
    }

    /// A type's port, wherever swaps have moved it.
    #[inline(always)]
    pub fn port(&self, event_type: EventType) -> Option<&Port> {
        self.ports.get(self.program.position(event_type)?)
    }

    #[inline(always)]
    pub fn unmoved_port(&self, event_type: EventType) -> Option<&Port> {
        self.ports.get(event_type.index()).filter(|port| port.event_type == event_type)
    }

    /// The layout that the caller gave here for a type of the next program.
    pub fn layout_for(&self, next: &Program, event_type: EventType) -> Result<Option<Layout>, SetupError> {
        let name = &next.schema(event_type).name;
        let Some(namesake) = self.program.event_type(name) else { return Ok(None) };
        match &self.layouts[namesake.index()] {
            Some(_) if namesake != event_type => {
                let cause = "its fields have changed, so it needs a new one".to_owned();
                Err(SetupError::Layout { event_type: name.clone(), cause })
            }
            layout => Ok(layout.clone()),
        }
    }

    pub fn wakes(&self, condition: &Condition) -> Wakes {
        let starter =
            |&rule: &u32| Starter { cx: self.rules[rule as usize].clone(), packed: self.packed_start(rule).cloned() };
        Wakes {
            sites: condition.waits.iter().map(|wait| self.cx(wait.rule).first_site + wait.site).collect(),
            starters: condition.starts.iter().map(starter).collect(),
        }
    }

    /// The site where the rule's runs start, if they are packed.
    #[inline]
    pub fn packed_start(&self, rule: u32) -> Option<&Arc<PackedSite>> {
        let cx = self.cx(rule);
        let Body::Pattern(PatternBody { head: Head::Filter { packed: Some(site), .. }, .. }) = cx.rule.body else {
            return None;
        };
        if let Listener::Packed(site) = &self.listeners[(cx.first_site + site) as usize] { Some(site) } else { None }
    }

    #[inline(always)]
    pub fn slider(&self, site: u32) -> Option<&Slider> {
        if let Listener::Slider(slider) = &self.listeners[site as usize] { Some(slider) } else { None }
    }

    #[inline(always)]
    pub fn tables(&self) -> &Tables {
        self.program.tables()
    }

    #[inline(always)]
    pub fn cx(&self, id: u32) -> &Cx {
        &self.rules[id as usize]
    }

    pub fn live_rules(&self) -> impl Iterator<Item = &Cx> {
        self.rules[..self.tables().rules.len()].iter().map(|cx| &**cx)
    }

    pub fn main_rule(&self, statement: usize) -> &Cx {
        self.cx(self.main_rules[statement])
    }

    /// For each statement.
    pub fn accounts(&self) -> impl Iterator<Item = &Account> {
        self.main_rules.iter().map(|&id| &*self.cx(id).account)
    }
}
