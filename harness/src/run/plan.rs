//! Chooses the scenarios of a run.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use hostcheck_protocol::current::{Capability, Profile};
use hostcheck_reports::{Coverage, Gap, LeftOut, RequirementInfo, Run, Shard, requirement_of};
use hostcheck_scenarios::{Requirement, Scenario, Suite, Trial, nearest};
use strum::IntoEnumIterator;
use wildmatch::WildMatch;

use super::Job;
use crate::hosts::Subject;
use crate::sandbox::Sandbox;
use crate::trial::{Target, planned_wait};

const ALL: &str = "all";
const NO_LOGIN: &str = "The adapter cannot log in with OAuth.";
const NO_HELPER: &str = "The adapter claims only configured headers, and no helper or entitlement.";

#[derive(clap::Args, Default)]
pub struct Selection {
    /// core, strict, rotating, hardened, static, oauth, project or consumer; `all` is every host profile [default: all
    /// that the adapter can answer; outside the profiles that it claims, only a leak or a stranger's command counts]
    #[arg(long = "profile", value_name = "NAME", num_args = 1..)]
    pub profiles: Vec<String>,
    /// Run only the scenarios whose id matches, such as 'scope.*'; `*` also matches `/`
    #[arg(long = "filter", value_name = "GLOB", num_args = 1..)]
    pub filters: Vec<String>,
    /// Run the Ith of N equal parts
    #[arg(long, value_name = "I/N")]
    pub shard: Option<Shard>,
    /// Run one scenario of each requirement, for a quick first look
    #[arg(long, conflicts_with_all = ["filters", "shard"])]
    pub sample: bool,
    /// Also run what lies outside the named profiles.
    #[arg(skip)]
    pub goes_beyond: bool,
    /// Scenarios that also run, whatever the profiles are, since they share a launch with a chosen one.
    #[arg(skip)]
    pub neighbours: BTreeSet<String>,
}

pub struct Plan<'a> {
    pub host: Arc<Target>,
    pub profiles: BTreeSet<Profile>,
    pub jobs: Vec<Job<'a>>,
    pub filters: Vec<String>,
    pub is_sample: bool,
    /// The jobs that run only to share a launch. One that passes cleanly is not reported.
    pub neighbours: BTreeSet<String>,
    pub shard: Option<Shard>,
    pub left_out: Vec<LeftOut>,
    pub catalogue: Vec<RequirementInfo>,
    /// For each scenario, what holds unless it gets a result.
    pub coverage: BTreeMap<String, Coverage>,
}

impl Selection {
    pub fn of_filters(filters: &[&str]) -> Self {
        Self { filters: filters.iter().map(|&filter| filter.into()).collect(), ..Self::default() }
    }

    /// Narrows it to `ids`, which were scenarios of `earlier`.
    pub fn go_on_from(&mut self, earlier: &Run, ids: Vec<String>) {
        self.filters = ids;
        if self.profiles.is_empty() {
            self.profiles.clone_from(&earlier.profiles);
            self.goes_beyond = true;
        }
    }

    /// Finds the mistakes that show without a host, before one is fetched.
    pub fn check(&self, suite: &Suite) -> Result<()> {
        self.named_profiles()?;
        for filter in self.filters.iter().chain(&self.neighbours) {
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
        host: Arc<Target>,
        sandbox: &Sandbox,
    ) -> Result<Plan<'a>> {
        let mut profiles = self.named_profiles()?;
        let is_core_named = profiles.iter().any(|profile| profile.includes(Profile::Core));
        if profiles.is_empty() {
            let can = |capability| host.hello.capabilities.contains(&capability);
            profiles.clone_from(&host.hello.profiles);
            profiles.extend(can(Capability::Oauth).then_some(Profile::Oauth));
            profiles.extend(can(Capability::Entitlements).then_some(Profile::Core));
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
            && suite
                .scenarios
                .iter()
                .any(|scenario| is_for_tool(&scenario.requirement) && is_wanted(scenario));
        let tool = match &subject.tool_adapter {
            Some(command) if tests_tool => {
                Target::greet(&Subject::of_adapter(command.clone()), sandbox).await?
            }
            None if tests_tool && !host.hello.profiles.contains(&Profile::Consumer) => {
                bail!("the `consumer` profile is for tool servers: see `hostcheck consumer --help`")
            }
            _ => host.clone(),
        };

        let mut with_policy = profiles.iter().copied().filter(|profile| profile.policy().is_some());
        let under = with_policy.next().filter(|_| with_policy.next().is_none());
        let goes_beyond =
            (self.goes_beyond || self.profiles.is_empty()) && profiles.iter().any(is_for_hosts);
        let (mut jobs, mut coverage, mut reasons) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        for scenario in &suite.scenarios {
            let profile = scenario.requirement.profile;
            let is_held = profiles.iter().any(|&profile| scenario.requirement.is_in(profile));
            let is_open_to_all = is_for_hosts(&profile) && profile.policy().is_none();
            let target = if is_for_tool(&scenario.requirement) { &tool } else { &host };
            let job = Job::new(scenario, target, under);
            let is_chosen = ((is_held || (goes_beyond && is_open_to_all)) && is_wanted(scenario))
                || self.neighbours.contains(&scenario.id);

            // `project` takes in some scenarios about helpers, and does not make a host have one.
            // Nor does `core`, where it holds only because the host has entitlements.
            let is_held_to_helper = profiles.iter().any(|&profile| {
                scenario.requirement.is_in(profile)
                    && (profile != Profile::Core || is_core_named)
                    && (profile != Profile::Project || scenario.trial.plant.is_some())
            });
            let beyond =
                (!is_held_to_helper && job.is_beyond_static_host()).then(|| NO_HELPER.to_owned());
            let beyond = beyond
                .or((!is_held && job.is_beyond_host_without_login()).then(|| NO_LOGIN.to_owned()));
            let reason = job.why_not_applicable().or(beyond);
            let is_other_policy = !is_held && profile.policy().is_some() && under.is_some();
            let is_lacked = job.why_unsupported().is_some_and(|why| why.gap == Gap::HostLacks);
            let applies = reason.is_none() && !is_other_policy && !is_lacked;
            coverage.insert(
                scenario.id.clone(),
                if applies { Coverage::NotChosen } else { Coverage::DoesNotApply },
            );
            match reason {
                Some(reason) if is_chosen => *reasons.entry(reason).or_default() += 1,
                None if is_chosen => jobs.push(job),
                _ => {}
            }
        }
        for (filter, fits) in self.filters.iter().zip(&matchers) {
            let mut matched = suite.scenarios.iter().filter(|scenario| fits(scenario));
            if !jobs.iter().any(|job| fits(&job.scenario))
                && let Some(missed) = matched.find(|scenario| {
                    coverage[&scenario.id] == Coverage::NotChosen
                        || (scenario.requirement.profile.policy().is_some()
                            && !profiles.contains(&scenario.requirement.profile))
                })
            {
                bail!(
                    "the filter `{filter}` matches nothing in these profiles: add `--profile {}`",
                    missed.requirement.profile
                );
            }
        }
        if let Some(reason) = reasons.keys().next().filter(|_| jobs.is_empty()) {
            bail!("no scenario of this selection is for this host. {reason}");
        }
        if let Some(shard) = self.shard {
            jobs = (0..).zip(jobs).filter(|(at, _)| shard.holds(*at)).map(|(_, job)| job).collect();
        }
        let mut filters = self.filters.clone();
        if self.sample {
            jobs = sample_of(jobs);
            filters = jobs.iter().map(|job| job.scenario.id.clone()).collect();
        }
        ensure!(!jobs.is_empty(), "this selection holds no scenario");

        let mut catalogue = Vec::from_iter(
            suite.requirements.iter().map(|requirement| describe(requirement, &profiles)),
        );
        for (id, _) in coverage.iter().filter(|(_, row)| **row == Coverage::NotChosen) {
            catalogue
                .iter_mut()
                .filter(|info| info.id == requirement_of(id))
                .for_each(|info| info.scenarios += 1);
        }
        let left_out =
            reasons.into_iter().map(|(reason, scenarios)| LeftOut { reason, scenarios }).collect();
        let is_only_neighbour = |job: &&Job<'_>| !is_wanted(&job.scenario);
        let neighbours =
            jobs.iter().filter(is_only_neighbour).map(|job| job.scenario.id.clone()).collect();
        Ok(Plan {
            host,
            profiles,
            jobs,
            filters,
            is_sample: self.sample,
            neighbours,
            shard: self.shard,
            left_out,
            catalogue,
            coverage,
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

/// Of each requirement, the scenario that it names as its sample. If the host cannot run that, or
/// there is none, it is one that replays an advisory, or else one that waits least.
fn sample_of(mut jobs: Vec<Job<'_>>) -> Vec<Job<'_>> {
    jobs.retain(|job| job.why_unsupported().is_none());
    let weight = |job: &Job<'_>| {
        let Requirement { id, sample, .. } = &*job.scenario.requirement;
        (
            sample.as_ref().is_none_or(|case| job.scenario.id != format!("{id}/{case}")),
            job.scenario.replays.is_empty(),
            job.scenario.trial.has_legacy_server(),
            planned_wait(&job.scenario.trial),
            waits_for_expiry(&job.scenario.trial),
        )
    };
    let families = jobs.chunk_by(|a, b| a.scenario.requirement.id == b.scenario.requirement.id);
    families.flat_map(|family| family.iter().min_by_key(|job| weight(job))).cloned().collect()
}

fn waits_for_expiry(trial: &Trial) -> bool {
    let lifetime_s = trial.server.oauth.as_ref().and_then(|oauth| oauth.expires_in);
    lifetime_s.is_some_and(|seconds| seconds < 60)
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

pub fn describe(requirement: &Requirement, profiles: &BTreeSet<Profile>) -> RequirementInfo {
    let holders = profiles.iter().filter(|&&profile| requirement.is_in(profile));
    RequirementInfo::of(requirement, holders.map(Profile::to_string).collect())
}
