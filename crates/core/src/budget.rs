//! Whether a request may be sent, given the accounts of an agent and its ancestors.

use std::time::Duration;

use crate::{Id, Limits, Money, Price, Reason, Usage};

/// A reply that may not be at least this long is not worth its input.
const USEFUL_OUTPUT: u64 = 1024;

/// An agent's limits, and what its subtree has spent and holds.
#[derive(Clone, Debug)]
pub struct Account {
    pub agent: Id,
    pub limits: Limits,
    pub requests: u64,
    pub spent: Usage,
    pub in_flight: u64,
    pub reserved_tokens: u64,
    pub reserved_cost: Money,
    pub elapsed: Duration,
    pub descendants: u32,
    /// `limits` without the defaults: what the user named.
    pub given: Limits,
}

/// The most that a request can use.
#[derive(Clone, Debug)]
pub struct Bound {
    pub input: u64,
    pub output: u64,
    pub price: Option<Price>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    /// Hold this. Its `output` is the cap to send.
    Reserve(Usage),
    /// Ask again once another request has settled.
    Wait,
    Exceeded {
        agent: Id,
        reason: Reason,
    },
}

impl Account {
    pub fn tokens_left(&self) -> Option<u64> {
        self.limits.max_tokens.map(|limit| limit.saturating_sub(self.spent.tokens()))
    }

    pub fn cost_left(&self) -> Option<Money> {
        self.limits.max_cost.map(|limit| Money(limit.0.saturating_sub(self.spent.cost.unwrap_or_default().0)))
    }

    pub fn requests_left(&self) -> Option<u64> {
        self.limits.max_requests.map(|limit| limit.saturating_sub(self.requests))
    }

    pub fn time_left(&self) -> Option<Duration> {
        self.limits.max_time.map(|limit| limit.saturating_sub(self.elapsed))
    }

    /// The limit of which nothing is left.
    pub fn used_up(&self) -> Option<Reason> {
        let limits = [
            (self.time_left() == Some(Duration::ZERO), Reason::Time),
            (self.requests_left() == Some(0), Reason::Requests),
            (self.cost_left() == Some(Money(0)), Reason::Cost),
            (self.tokens_left() == Some(0), Reason::Tokens),
        ];
        limits.into_iter().find_map(|(is_used_up, reason)| is_used_up.then_some(reason))
    }

    /// The longest output that fits, were this the only request in flight.
    fn affordable_output(&self, bound: &Bound) -> Result<u64, Reason> {
        match self.used_up() {
            // A limit of $0 still allows what is free.
            Some(Reason::Cost) if self.spent.cost.unwrap_or_default() == Money(0) => {}
            Some(reason) => return Err(reason),
            None => {}
        }
        let by_tokens = self.tokens_left().map(|left| left.saturating_sub(bound.input));
        let by_cost = self.cost_left().zip(bound.price.as_ref()).map(|(left, price)| {
            let Some(left) = left.0.checked_sub(price.worst_case(bound.input, 0).0) else { return 0 };
            let a_token = (price.rates(bound.input).output * 1e3).ceil() as u64;
            left.checked_div(a_token).unwrap_or(u64::MAX)
        });
        let floor = bound.output.min(USEFUL_OUTPUT);
        [(by_cost, Reason::Cost), (by_tokens, Reason::Tokens)].into_iter().try_fold(
            bound.output,
            |output, (fits, reason)| match fits {
                Some(fits) if fits < floor => Err(reason),
                Some(fits) => Ok(output.min(fits)),
                None => Ok(output),
            },
        )
    }

    /// Requests in flight may hold half of what is left, so that one crash cannot eat a budget.
    fn has_room_for(&self, request: &Usage) -> bool {
        let cost = request.cost.map(|cost| cost + self.reserved_cost);
        self.in_flight == 0
            || self.requests_left().is_none_or(|left| self.in_flight < left.div_ceil(2))
                && self.tokens_left().is_none_or(|left| self.reserved_tokens + request.tokens() <= left / 2)
                && self.cost_left().zip(cost).is_none_or(|(left, cost)| cost.0 <= left.0 / 2)
    }
}

/// `accounts` runs from the agent up to its root. Of several exceeded limits the highest counts.
pub fn judge(accounts: &[Account], bound: &Bound) -> Verdict {
    let mut output = bound.output;
    for account in accounts.iter().rev() {
        match account.affordable_output(bound) {
            Ok(fits) => output = output.min(fits),
            Err(reason) => return Verdict::Exceeded { agent: account.agent, reason },
        }
    }
    let request = Usage {
        input: Some(bound.input),
        output: Some(output),
        cost: bound.price.as_ref().map(|price| price.worst_case(bound.input, output)),
        estimated: true,
        ..Usage::default()
    };
    if accounts.iter().all(|account| account.has_room_for(&request)) {
        Verdict::Reserve(request)
    } else {
        Verdict::Wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Rates;

    fn account(max_cost: f64) -> Account {
        Account {
            agent: Id::from_random(1),
            limits: Limits { max_cost: Some(Money::from_usd(max_cost)), ..Limits::default() },
            requests: 0,
            spent: Usage::default(),
            in_flight: 0,
            reserved_tokens: 0,
            reserved_cost: Money(0),
            elapsed: Duration::ZERO,
            descendants: 0,
            given: Limits::default(),
        }
    }

    /// $0.02 of input at the dearest rate, and $0.16 of output.
    fn bound() -> Bound {
        let base = Rates { input: 1.0, cached: 0.1, cache_write: 2.0, output: 10.0 };
        Bound { input: 10_000, output: 16_000, price: Some(Price { base, tiers: Vec::new() }) }
    }

    #[test]
    fn a_lone_request_lowers_its_cap_down_to_a_floor() {
        let Verdict::Reserve(held) = judge(&[account(0.05)], &bound()) else { panic!("not reserved") };
        assert_eq!((held.output, held.cost), (Some(3000), Some(Money::from_usd(0.05))));
        assert!(matches!(judge(&[account(0.03)], &bound()), Verdict::Exceeded { reason: Reason::Cost, .. }));
    }

    #[test]
    fn costs_that_a_provider_reports_stop_a_model_that_has_no_price() {
        let having_spent = |usd, limit| Account {
            spent: Usage { cost: Some(Money::from_usd(usd)), ..Usage::default() },
            ..account(limit)
        };
        let verdict = |account| judge(&[account], &Bound { price: None, ..bound() });
        assert!(matches!(verdict(having_spent(20.1, 20.0)), Verdict::Exceeded { reason: Reason::Cost, .. }));
        assert!(matches!(verdict(having_spent(19.9, 20.0)), Verdict::Reserve(_)));
        assert!(matches!(verdict(having_spent(0.0, 0.0)), Verdict::Reserve(_)));
    }

    #[test]
    fn a_further_request_waits_above_half_of_what_is_left() {
        let busy = |limit| Account { in_flight: 1, reserved_cost: Money::from_usd(0.18), ..account(limit) };
        assert!(matches!(judge(&[account(9.0), busy(0.72)], &bound()), Verdict::Reserve(_)));
        assert_eq!(judge(&[account(9.0), busy(0.71)], &bound()), Verdict::Wait);
    }

    #[test]
    fn no_reservation_takes_any_account_past_a_limit() {
        let mut granted = 0;
        for seed in 0..5000 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut accounts = Vec::from_iter((0..random.usize(1..4)).map(|_| account(random.f64() * 2.0)));
            for account in &mut accounts {
                account.limits.max_tokens = random.bool().then(|| random.u64(..200_000));
                account.limits.max_requests = random.bool().then(|| random.u64(..8));
            }
            let mut next =
                || Bound { input: random.u64(1..40_000), output: random.u64(1..20_000), ..bound() };
            while let Verdict::Reserve(held) = judge(&accounts, &next()) {
                granted += 1;
                for account in &mut accounts {
                    account.in_flight += 1;
                    account.reserved_tokens += held.tokens();
                    account.reserved_cost = account.reserved_cost + held.cost.unwrap();
                    assert!(Some(account.reserved_cost) <= account.limits.max_cost, "seed {seed}");
                    assert!(
                        account.reserved_tokens <= account.tokens_left().unwrap_or(u64::MAX),
                        "seed {seed}"
                    );
                    assert!(account.in_flight <= account.requests_left().unwrap_or(u64::MAX), "seed {seed}");
                }
            }
        }
        assert!(granted > 5000);
    }
}
