//! Chooses the scenarios of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hostcheck_protocol::current::Profile;
use hostcheck_reports::current::{Impact, LeftOut, RequirementInfo, Run, ScenarioResult, Shard};
use hostcheck_scenarios::current::{Requirement, Scenario, Suite, nearest};
use strum::IntoEnumIterator;
use wildmatch::WildMatch;

use super::Job;
use crate::hosts::Subject;
use crate::sandbox::Surroundings;
use crate::trial::Target;

const ALL: &str = "all";

#[derive(clap::Args, Default)]
pub struct Selection {
    /// core, strict, rotating, hardened, static or consumer; `all` is every host profile [default: those
    /// that the adapter claims]
    #[arg(long = "profile", value_name = "NAME", num_args = 1..)]
    pub profiles: Vec<String>,
    /// Run only the scenarios whose id matches, such as 'scope.*'; `*` also matches `/`
    #[arg(long = "filter", value_name = "GLOB", num_args = 1..)]
    pub filters: Vec<String>,
    /// Run the Ith of N equal parts
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
}

pub struct Plan<'a> {
    pub host: Arc<Target>,
    pub profiles: BTreeSet<Profile>,
    pub jobs: Vec<Job<'a>>,
    pub selection: &'a Selection,
    pub left_out: Vec<LeftOut>,
    /// Every requirement of the suite. One outside the run's profiles lists none.
    requirements: Vec<RequirementInfo>,
}

impl Plan<'_> {
    /// The requirements of the run's profiles, and any other to which the watch charged a leak.
    pub fn catalogue_with(&self, results: &[ScenarioResult]) -> Vec<RequirementInfo> {
        let belongs = |info: &&RequirementInfo| {
            !info.profiles.is_empty() || results.iter().any(|result| result.requirement == info.id)
        };
        self.requirements.iter().filter(belongs).cloned().collect()
    }
}

impl Selection {
    pub fn of_filters(filters: &[&str]) -> Self {
        Self { filters: filters.iter().map(|&filter| filter.into()).collect(), ..Self::default() }
    }

    /// Narrows it to what failed, was inconclusive or broke in `earlier`. A leak that the watch saw
    /// stands for the first scenario that showed it.
    pub fn repeat_failures_of(&mut self, earlier: &Run) {
        let bad = earlier.scenarios.iter().filter(|result| result.verdict.is_bad());
        let ids: BTreeSet<_> =
            bad.map(|result| result.seen_in.first().unwrap_or(&result.id)).collect();
        self.filters = ids.into_iter().cloned().collect();
        if self.profiles.is_empty() {
            self.profiles.clone_from(&earlier.profiles);
        }
    }

    pub fn names_profiles(&self) -> bool {
        !self.profiles.is_empty()
    }

    /// What each filter has before its `/`, which in a rerun command is a requirement's id.
    pub fn requirements_named(&self) -> Vec<&str> {
        self.filters.iter().filter_map(|filter| filter.split('/').next()).collect()
    }

    /// Finds the mistakes that show without a host, before one is fetched.
    pub fn check(&self, suite: &Suite) -> Result<()> {
        self.named_profiles()?;
        for filter in &self.filters {
            let scenarios = suite.scenarios.iter().map(|scenario| &scenario.id);
            let ids = suite.requirements.iter().map(|known| &known.id).chain(scenarios);
            ensure!(
                suite.scenarios.iter().any(matcher(filter)),
                "the filter `{filter}` matches no scenario{}",
                nearest(filter, ids)
            );
        }
        Ok(())
    }

    pub async fn plan<'a>(
        &'a self,
        suite: &'a Suite,
        subject: &Subject,
        surroundings: &Surroundings,
    ) -> Result<Plan<'a>> {
        let host = Target::greet(&subject.adapter, surroundings).await?;
        let mut profiles = self.named_profiles()?;
        if profiles.is_empty() {
            profiles.clone_from(&host.hello.profiles);
            profiles.extend(subject.tool_adapter.as_ref().map(|_| Profile::Consumer));
        }
        ensure!(
            !profiles.iter().any(is_for_hosts) || host.hello.profiles.iter().any(is_for_hosts),
            "a tool server is tested with the `consumer` profile alone"
        );
        if profiles.iter().any(|profile| profile.includes(Profile::Core)) {
            profiles.insert(Profile::Core);
        }
        let matchers: Vec<_> = self.filters.iter().map(|filter| matcher(filter)).collect();
        let is_wanted =
            |scenario: &Scenario| matchers.is_empty() || matchers.iter().any(|fits| fits(scenario));
        let tests_tool = profiles.contains(&Profile::Consumer)
            && suite.scenarios.iter().any(|one| is_for_tool(&one.requirement) && is_wanted(one));
        let tool = match &subject.tool_adapter {
            Some(command) if tests_tool => Target::greet(command, surroundings).await?,
            None if tests_tool && !host.hello.profiles.contains(&Profile::Consumer) => {
                bail!("the `consumer` profile is for tool servers: see `hostcheck consumer --help`")
            }
            _ => host.clone(),
        };

        let mut with_policy = profiles.iter().copied().filter(|one| one.policy().is_some());
        let under = with_policy.next().filter(|_| with_policy.next().is_none());
        let (mut requirements, mut jobs, mut reasons) = (Vec::new(), Vec::new(), BTreeMap::new());
        for requirement in &suite.requirements {
            let scenarios =
                suite.scenarios.iter().filter(|one| one.requirement.id == requirement.id);
            let target = if is_for_tool(requirement) { &tool } else { &host };
            let mut info = describe(requirement, &profiles);
            if !info.profiles.is_empty() {
                let (applicable, others) = split_by_fit(scenarios, target, under);
                let wanted = others.iter().filter(|job| is_wanted(job.scenario));
                for why in wanted.filter_map(Job::why_not_applicable) {
                    *reasons.entry(why.sentence).or_default() += 1;
                }
                info.scenarios = applicable.len();
                jobs.extend(applicable.into_iter().filter(|job| is_wanted(job.scenario)));
            }
            requirements.push(info);
        }
        for (filter, fits) in self.filters.iter().zip(&matchers) {
            if !jobs.iter().any(|job| fits(job.scenario)) {
                bail!("the filter `{filter}` {}", why_left_out(suite, fits, &profiles));
            }
        }
        if let Some(shard) = self.shard {
            jobs = (0..).zip(jobs).filter(|(at, _)| shard.holds(*at)).map(|(_, job)| job).collect();
        }
        ensure!(!jobs.is_empty(), "this selection holds no scenario");
        let left_out = reasons.into_iter().map(|(reason, scenarios)| LeftOut { reason, scenarios });
        Ok(Plan {
            host,
            profiles,
            jobs,
            selection: self,
            left_out: left_out.collect(),
            requirements,
        })
    }

    fn named_profiles(&self) -> Result<BTreeSet<Profile>> {
        let mut profiles = BTreeSet::new();
        for name in &self.profiles {
            if name == ALL {
                profiles.extend(Profile::iter().filter(is_for_hosts));
                continue;
            }
            profiles.insert(name.parse().ok().with_context(|| {
                let known: Vec<_> = Profile::iter().map(|profile| profile.to_string()).collect();
                let hint = nearest(name, &known);
                format!("unknown profile `{name}`{hint}\nThere are {} and {ALL}.", known.join(", "))
            })?);
        }
        Ok(profiles)
    }
}

/// A requirement's id, or a boundary's name, stands for its scenarios.
fn matcher(filter: &str) -> impl Fn(&Scenario) -> bool {
    let pattern = WildMatch::new(filter);
    move |Scenario { id, requirement, .. }| {
        [id, &requirement.id, requirement.boundary()].iter().any(|name| pattern.matches(name))
    }
}

fn is_for_hosts(profile: &Profile) -> bool {
    *profile != Profile::Consumer
}

fn is_for_tool(requirement: &Requirement) -> bool {
    requirement.profile == Profile::Consumer
}

/// A requirement's jobs to run, and those to leave out. If none applies to the host they all stay,
/// and will be `unsupported`.
fn split_by_fit<'a>(
    scenarios: impl Iterator<Item = &'a Scenario>,
    target: &Arc<Target>,
    under: Option<Profile>,
) -> (Vec<Job<'a>>, Vec<Job<'a>>) {
    let jobs = scenarios.map(|scenario| Job { scenario, target: target.clone(), under });
    let (spoken, others): (Vec<_>, _) = jobs.partition(|job| job.why_not_applicable().is_none());
    if spoken.is_empty() { (others, spoken) } else { (spoken, others) }
}

fn why_left_out(
    suite: &Suite,
    fits: impl Fn(&Scenario) -> bool,
    profiles: &BTreeSet<Profile>,
) -> String {
    let profile_of = |scenario: &Scenario| scenario.requirement.profile;
    let matched = suite.scenarios.iter().filter(|scenario| fits(scenario));
    match matched.map(profile_of).find(|profile| !profiles.contains(profile)) {
        Some(profile) => format!("matches nothing in these profiles: add `--profile {profile}`"),
        None => "matches only scenarios for an MCP revision, or a form of helper, that the adapter does not declare".into(),
    }
}

fn describe(requirement: &Requirement, profiles: &BTreeSet<Profile>) -> RequirementInfo {
    let holders = profiles.iter().filter(|profile| profile.includes(requirement.profile));
    RequirementInfo {
        id: requirement.id.clone(),
        profiles: holders.map(Profile::to_string).collect(),
        impact: match requirement.impact {
            hostcheck_scenarios::current::Impact::High => Impact::High,
            hostcheck_scenarios::current::Impact::Medium => Impact::Medium,
            hostcheck_scenarios::current::Impact::Low => Impact::Low,
        },
        must: requirement.must.clone(),
        reason: requirement.reason.clone(),
        scenarios: 0,
    }
}
