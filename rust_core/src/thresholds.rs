//! Operating points: where the curve that a falling threshold traces meets a condition.

use crate::ranks::{Ranking, prefetch_weight, weight_of};
use crate::simd::AHEAD;
use crate::weight::Weight;

/// A ratio within this share of a limit has met it, whatever the order of its sums.
const SLACK: f64 = 1e-12;

/// `_core.pyi` defines the fields, under `operating_points`.
#[derive(Clone, Copy)]
pub struct Curve<'a> {
    pub by: Ranking<'a>,
    pub marked: &'a [u8],
    pub sloped: &'a [u8],
}

/// One group of ties. Each pair is the weight of the marked cells, and that of the others.
struct Step {
    above: [f64; 2],
    own: [f64; 2],
    sloped: bool,
}

/// The weight of a cell, as such a pair.
#[inline(always)]
fn by_mark<W: Weight>(weight: W, mark: u8) -> [W::Wide; 2] {
    let own = weight.masked(-i32::from(mark));
    [own.wide(), (weight - own).wide()]
}

impl Curve<'_> {
    fn totals<W: Weight>(self, weights: &[W]) -> [f64; 2] {
        let mut totals = [W::Wide::default(); 2];
        for (cell, &mark) in self.marked.iter().enumerate() {
            let [marked, other] = by_mark(weight_of(weights, cell), mark);
            totals = [totals[0] + marked, totals[1] + other];
        }
        totals.map(W::real)
    }

    /// Visits the groups from the highest down, until `visit` returns false.
    #[inline(always)]
    fn descend<W: Weight>(self, weights: &[W], mut visit: impl FnMut(Step) -> bool) {
        let zero = W::Wide::default();
        let (mut above, mut own) = ([0.0; 2], [zero; 2]);
        let places = self.by.opens.iter().zip(self.sloped).enumerate();
        for (place, (&opens, &sloped)) in places.rev() {
            prefetch_weight(weights, self.by.order.get(place.wrapping_sub(AHEAD)));
            let cell = (self.by.order.get(place)).map_or(place, |&cell| cell as usize);
            let [marked, other] = by_mark(weight_of(weights, cell), self.marked[cell]);
            own = [own[0] + marked, own[1] + other];
            if opens != 0 {
                let step = Step {
                    above,
                    own: own.map(W::real),
                    sloped: sloped != 0,
                };
                (above, own) = ([above[0] + step.own[0], above[1] + step.own[1]], [zero; 2]);
                if !visit(step) {
                    return;
                }
            }
        }
    }

    /// For each rising limit on the share of the other weight, the greatest share of the marked.
    pub fn within_others<W: Weight>(self, weights: &[W], limits: &[f64], out: &mut [f64]) {
        let [marked, others] = self.totals(weights);
        if !(marked > 0.0 && others > 0.0) {
            return out.fill(f64::NAN);
        }
        out.fill(1.0);
        let bound = |next: usize| match limits.get(next) {
            Some(&limit) if limit < 1.0 => limit * others * (1.0 + SLACK),
            _ => f64::INFINITY,
        };
        let (mut next, mut most) = (0, bound(0));
        self.descend(weights, |Step { above, own, sloped }| {
            while above[1] + own[1] > most {
                let room = (limits[next] * others - above[1]).max(0.0);
                let taken = if sloped { room / own[1] } else { 0.0 };
                out[next] = ((above[0] + taken * own[0]) / marked).min(1.0);
                next += 1;
                most = bound(next);
            }
            most < f64::INFINITY
        });
    }

    /// For each rising share of the marked weight, the marks' share of all that it takes to reach it.
    pub fn on_reaching<W: Weight>(self, weights: &[W], limits: &[f64], out: &mut [f64]) {
        let [marked, _] = self.totals(weights);
        // Rounding may leave the last limit unreached. It then has the lowest marked group's value.
        let (mut next, mut lowest) = (0, [f64::NAN; 2]);
        let bound = |next: usize| match limits.get(next) {
            Some(&limit) => (limit * marked * (1.0 - SLACK)).max(f64::MIN_POSITIVE),
            None => f64::INFINITY,
        };
        let mut least = bound(0);
        self.descend(weights, |Step { above, own, sloped }| {
            let after = [above[0] + own[0], above[1] + own[1]];
            lowest = if own[0] > 0.0 { after } else { lowest };
            while after[0] >= least {
                let needed = ((limits[next] * marked - above[0]) / own[0]).clamp(SLACK, 1.0);
                let taken = if sloped { needed } else { 1.0 };
                let hits = above[0] + taken * own[0];
                out[next] = hits / (hits + (above[1] + taken * own[1]));
                next += 1;
                least = bound(next);
            }
            next < limits.len()
        });
        out[next..].fill(lowest[0] / (lowest[0] + lowest[1]));
    }

    /// For each limit on the marks' share of all that is taken, the greatest share of the marked.
    pub fn while_pure<W: Weight>(self, weights: &[W], limits: &[f64], out: &mut [f64]) {
        for (limit, found) in limits.iter().zip(out) {
            let least = limit * (1.0 - SLACK);
            let (mut best, mut marked, mut margin) = (0.0, 0.0, 0.0);
            self.descend(weights, |Step { above, own, sloped }| {
                let before = margin;
                marked = above[0] + own[0];
                margin = marked - least * (marked + (above[1] + own[1]));
                if margin >= 0.0 {
                    best = marked;
                } else if sloped && before > 0.0 {
                    best = above[0] + own[0] * (before / (before - margin));
                }
                true
            });
            *found = best / marked;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From the top: a mark, a tie of a mark and two others, another, and a mark.
    fn example(sloped: &[u8]) -> Curve<'_> {
        let by = Ranking {
            order: &[],
            opens: &[1, 1, 1, 0, 1],
        };
        let marked = &[1, 0, 0, 1, 1];
        Curve { by, marked, sloped }
    }
    const WEIGHTS: [u32; 5] = [2, 2, 2, 1, 1];

    #[test]
    fn a_tie_is_taken_whole_unless_it_slopes() {
        let (mut out, limits) = ([0.0; 4], [0.0, 0.25, 0.5, 1.0]);
        example(&[0; 5]).within_others(&WEIGHTS, &limits, &mut out);
        assert_eq!(out, [0.25, 0.25, 0.5, 1.0]);
        example(&[1; 5]).within_others(&WEIGHTS, &limits, &mut out);
        assert_eq!(out, [0.25, 0.375, 0.5, 1.0]);
    }

    #[test]
    fn the_marks_share_may_fall_and_rise() {
        let mut out = [0.0; 3];
        example(&[0; 5]).on_reaching(&WEIGHTS, &[0.25, 0.3, 1.0], &mut out);
        assert_eq!(out, [1.0, 0.5, 0.5]);
        example(&[0; 5]).while_pure(&WEIGHTS, &[0.5, 0.6, 1.0], &mut out);
        assert_eq!(out, [1.0, 0.25, 0.25]);
    }
}
