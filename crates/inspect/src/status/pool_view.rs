//! The pools of a report, and their nodes.

use plimsoll_term::{Line, Style, count};

use super::{
    canvas::Canvas,
    nodes::{Node, Phase},
    pools::{Pool, PoolState},
};

/// Without `--details`, a pool shows this many groups of nodes, and this many names of each.
const MOST_SHOWN: usize = 10;

/// One line for all pools, if there is nothing more to say of them.
pub(super) fn at_rest(view: &Canvas<'_>) -> Option<Line> {
    let pools = &view.report.pools;
    let quiet = |pool: &Pool| {
        matches!(pool.state, PoolState::Updated | PoolState::Empty) && pool.available == pool.total
    };
    (!view.details && !pools.is_empty() && pools.iter().all(quiet)).then(|| {
        let each = pools.iter().map(|pool| {
            let paused = if pool.paused { " (paused)" } else { "" };
            format!("{} {}/{}{paused}", pool.name, pool.updated, pool.total)
        });
        format!("{} updated", each.collect::<Vec<_>>().join(", ")).into()
    })
}

pub(super) fn pools(view: &mut Canvas<'_>) {
    let pools = &view.report.pools;
    if pools.is_empty() || at_rest(view).is_some() {
        return;
    }
    view.heading("Pools");
    let name_width = pools
        .iter()
        .map(|pool| Line::from(&pool.name).width())
        .max()
        .unwrap_or(0);
    for pool in pools {
        let style = match pool.state {
            PoolState::Updated => Style::Good,
            PoolState::Updating => Style::Busy,
            PoolState::Paused => Style::Warn,
            PoolState::Degraded => Style::Bad,
            PoolState::Empty | PoolState::Pending => Style::Plain,
        };
        let name = Line::from("  ")
            .with(Style::Bold, &pool.name)
            .padded(name_width + 4);
        if pool.state == PoolState::Empty {
            view.page.hang(name, "empty");
            continue;
        }
        let share = format!(" {:>3}%  ", pool.updated * 100 / pool.total.max(1));
        let label = name
            .then(Line::bar(style, pool.updated, pool.total, 12))
            .plain(share);
        view.page.hang(
            label,
            Line::styled(style, pool.state.word()).plain(counts(pool)),
        );
        nodes(view, pool);
    }
}

pub(super) fn counts(pool: &Pool) -> String {
    let mut text = format!(": {} of {} updated", pool.updated, pool.total);
    if let Some(reported) = pool
        .reported_updated
        .filter(|reported| *reported != pool.updated)
    {
        text += &format!(" ({reported} by its own count)");
    }
    text += &format!(", {} available", pool.available);
    for (number, word) in [
        (pool.progressing, "progressing"),
        (pool.draining, "draining"),
        (pool.degraded, "degraded"),
    ] {
        if number > 0 {
            text += &format!(", {number} {word}");
        }
    }
    if pool.paused && pool.state != PoolState::Paused {
        text += ", paused";
    }
    text
}

/// Nodes with the same state and message are listed together, since an outage affects many alike.
fn nodes(view: &mut Canvas<'_>, pool: &Pool) {
    let mut groups: Vec<(_, Vec<&str>)> = Vec::new();
    for node in &pool.nodes {
        if node.phase == Phase::Updated && node.available && !node.degraded && !view.details {
            continue;
        }
        let words = (describe(view, node), message_without_name(node));
        let room = view.details || groups.len() < MOST_SHOWN;
        match groups
            .iter_mut()
            .rev()
            .take(MOST_SHOWN)
            .find(|(description, _)| *description == words)
        {
            Some((_, names)) => names.push(&node.name),
            None if room => groups.push((words, vec![&node.name])),
            None => view.shortened = true,
        }
    }
    for ((state, message), names) in groups {
        view.page.hang(
            "    ",
            Line::from(count(names.len(), "node"))
                .plain(" ")
                .then(state),
        );
        view.message(6, &message);
        let shown = if view.details {
            names.len()
        } else {
            names.len().min(MOST_SHOWN)
        };
        for name in &names[..shown] {
            view.page.hang("      ", *name);
        }
        if shown < names.len() {
            view.shortened = true;
            view.page
                .hang("      ", format!("and {} more", names.len() - shown));
        }
    }
}

fn describe(view: &Canvas<'_>, node: &Node) -> Line {
    let mut line = match (node.degraded, node.message.is_empty()) {
        (true, _) => Line::styled(Style::Bad, "degraded").plain(", "),
        (false, false) => Line::styled(Style::Warn, "unavailable")
            .plain(view.lasting(node.since))
            .plain(", "),
        (false, true) => Line::new(),
    };
    line = line.plain(node.phase.word());
    if let Some(version) = &node.version {
        line = line.plain(format!(", at {version}"));
    }
    line
}

fn message_without_name(node: &Node) -> String {
    // A short name may well occur inside other words.
    match node.name.len() {
        ..8 => node.message.clone(),
        _ => node.message.replace(&node.name, "<node>"),
    }
}
