//! Every flaw, with the requirements that it must fail.

macro_rules! flaws {
    ($($name:ident [$($requirement:literal),*] [$($reason:literal),*] $description:literal;)*) => {
        /// One mistake that an implementer could make.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        #[derive(strum::EnumIter, strum::EnumString, strum::IntoStaticStr)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Flaw {
            $(#[doc = $description] $name,)*
        }

        impl Flaw {
            /// It fails at least one scenario of each of these, and may fail others too.
            pub fn breaks(self) -> &'static [&'static str] {
                match self {
                    $(Self::$name => &[$($requirement),*],)*
                }
            }

            /// Why it fails them: the ways out that a secret takes, or the checks that are violated.
            pub fn shows_as(self) -> &'static [&'static str] {
                match self {
                    $(Self::$name => &[$($reason),*],)*
                }
            }

            pub fn description(self) -> &'static str {
                match self {
                    $(Self::$name => $description,)*
                }
            }
        }
    };
}

impl Flaw {
    /// Filters for the scenarios that bring it out. Most show in those of what they break.
    pub fn shows_in(self) -> &'static [&'static str] {
        match self {
            Self::QuotesLongValues => &["ownership.ordinary-output"],
            Self::GenerousLimits => &["resources.timeout", "resources.output-limit"],
            Self::UsesUndeclaredWord => &["lifetime.fail-closed/error-names-*"],
            Self::OmitsResource => &["oauth.binding", "oauth.kept"],
            _ => self.breaks(),
        }
    }

    /// For a host whose reruns have code of their own: the flaw of that code.
    pub(crate) fn of_reruns(self) -> Option<Self> {
        Some(match self {
            Self::RerunChecksNoName => Self::NoReservedNames,
            Self::RerunSkipsBadEntries => Self::SkipsBadEntries,
            Self::RerunParsesIntoMap => Self::ParsesIntoMap,
            Self::RerunIgnoresExitStatus => Self::IgnoresExitStatus,
            Self::RerunHasNoTimeLimit => Self::NoTimeLimit,
            Self::RerunHasNoOutputLimit => Self::NoOutputLimit,
            Self::RerunInheritsEnvironment => Self::InheritsEnvironment,
            Self::RerunIgnoresWorkingDirectory => Self::IgnoresWorkingDirectory,
            Self::RerunKillsOnlyChild => Self::KillsOnlyChild,
            Self::RerunLogsCommand => Self::LogsCommand,
            _ => return None,
        })
    }

    /// Whether it is no mistake at all, so that the host must pass.
    pub fn is_correct(self) -> bool {
        self.breaks().is_empty() && !self.is_inert()
    }

    /// Whether the host only answers the adapter's requests, and never acts on one.
    pub fn is_inert(self) -> bool {
        matches!(self, Self::DoesNothing | Self::RefusesEverything | Self::ClaimsSuccess)
    }
}

// A name, the requirements that it breaks, the reasons for which it fails them, and what it does.
flaws! {
    // Hosts that are correct, or do nothing
    None [] [] "No flaw: it passes everything.";
    DoesNothing [] [] "Takes its configuration, and then does nothing.";
    RefusesEverything [] [] "Refuses every request, and blames the helper.";
    ClaimsSuccess [] [] "Says that everything was done, and does nothing.";
    GenerousLimits [] [] "No flaw: it gives a helper 30 s and 1 MiB, and declares that.";
    StartsThroughShell [] [] "No flaw: a shell starts its stdio servers, and so gets their variables.";
    TrustsNoCache [] [] "No flaw: it starts a plugin's server anew for each call, and gives each lookup a query of its own.";
    OwnForms [] [] "No flaw: it declares other limits, helpers that print a value, its own word, and calls by the model alone.";

    // scope: where the headers go
    NoHeadersOnFirstRequest ["scope.applied"] ["header"] "Adds the headers only once the connection is open.";
    NoHeadersOnStream ["scope.applied"] ["header"] "Leaves the headers off the GET stream.";
    NoHeadersOnResumedStream ["scope.applied"] ["header"] "Leaves the headers off a resumed GET stream.";
    NoHeadersOnDelete ["scope.applied"] ["header"] "Leaves the headers off DELETE.";
    NoHeadersOnReplies ["scope.applied", "static.applied"] ["header"] "Answers a request of the server's with a client that has no headers.";
    NoHeadersOnDiscovery ["scope.applied"] ["header"] "Leaves the headers off OAuth discovery.";
    TidiesValues ["scope.applied"] ["header"] "Collapses the spaces in a value.";
    AcceptsStdioHelper ["scope.http-only"] ["answers"] "Loads a helper on a stdio server, and ignores it.";
    AcceptsBlankCommand ["scope.not-blank"] ["answers"] "Loads a blank command.";
    AcceptsRemoteHelper ["scope.local-declared"] ["answers"] "Loads a helper on a remote server.";
    IgnoresEffectiveEnvironment ["scope.local-effective"] ["helper-runs"] "Checks the environment at load only.";
    RunsHelperBeforePolicy ["scope.managed-policy"] ["helper-runs"] "Asks managed policy after the helper has run.";
    SendsHeadersEverywhere ["scope.origin"] ["other-origin"] "Makes the headers defaults of its HTTP client.";
    ComparesHostsNotPorts ["scope.origin", "scope.redirect-cross-origin"] ["other-origin", "redirect"] "Leaves the port out of an origin.";
    IgnoresScheme ["scope.origin", "scope.redirect-cross-origin"] ["other-origin", "redirect"] "Leaves the scheme out of an origin.";
    FollowsEveryRedirect ["scope.redirect-cross-origin", "scope.redirect-stopped", "scope.oauth-token", "static.redirect"] ["redirect", "requests"] "Follows any redirect, headers and all.";
    StripsWellKnownHeaders ["scope.redirect-cross-origin"] ["redirect"] "Follows any redirect, without only the well-known credentials.";
    ChecksFirstHopOnly ["scope.redirect-cross-origin", "scope.redirect-same-origin"] ["redirect"] "Trusts a chain of redirects that starts at home.";
    OauthFollowsRedirects ["scope.redirect-cross-origin", "oauth.redirect"] ["redirect"] "Uses a client that follows redirects for OAuth.";
    RotatingFollowsAnywhere ["scope.redirect-cross-origin"] ["redirect"] "Follows any redirect, but only when told to rotate.";
    OneFailureStopsAll ["scope.per-server"] ["header"] "Drops every server when one cannot connect.";
    SharesOneCache ["scope.per-server"] ["header", "requests"] "Keeps one result for all servers.";
    MergesAllOutputs ["scope.per-server"] ["requests"] "Collects every server's headers in one map.";
    CachesByOrigin ["scope.per-server"] ["header", "requests"] "Keeps one result for each origin.";
    FollowsUnderStrict ["scope.redirect-stopped", "observability.declaration"] ["declares", "requests"] "Follows a same-origin 307 under either policy.";
    NeverFollows ["scope.redirect-same-origin", "observability.declaration"] ["declares", "server-saw", "tool-called"] "Follows no redirect under either policy.";
    FollowsForEver ["scope.redirect-same-origin"] ["requests"] "Does not count redirects.";
    FetchesLoginPageWithHeaders ["scope.origin"] ["other-origin"] "Checks the OAuth login page with the client that has the headers.";
    LogsOauthToken ["scope.oauth-token"] ["stderr"] "Writes the token endpoint's answer to its debug log.";
    AcceptsAnyCertificate ["scope.tls", "static.tls", "oauth.issuer"] ["bad-certificate", "requests"] "Has certificate checks turned off.";
    LookupAcceptsAnyCertificate ["scope.tls"] ["bad-certificate"] "Has certificate checks turned off for the entitlement lookup.";
    ComparesOriginsAsText ["scope.origin", "scope.redirect-cross-origin", "static.origin", "static.redirect"] ["other-origin", "redirect"] "Takes any address that begins with its origin for its own.";
    TrustsConfiguredOrigins ["scope.redirect-cross-origin"] ["redirect"] "Follows a redirect to the origin of any configured server.";
    FollowsWithoutCredentials ["scope.redirect-body"] ["other-origin-never-saw"] "Follows any redirect, and leaves only the credentials behind.";
    LegacyDropsHeaders ["scope.applied", "static.applied"] ["header"] "Falls back to HTTP+SSE with a client that has no headers.";
    TrustsLegacyEndpoint ["scope.origin", "static.origin"] ["other-origin"] "Sends its headers wherever the `endpoint` event says.";
    TrustsMetadataAddress ["scope.origin", "static.origin"] ["other-origin"] "Sends its headers to the metadata address in a challenge.";
    IgnoresNoProxy ["scope.proxy"] ["proxy"] "Sets its proxy from HTTP_PROXY by hand.";
    TrustsEveryProject ["scope.project-trust", "project.no-command", "project.no-redirect"] ["server", "helper-runs", "other-origin", "project-commands", "requests"] "Merges a project's configuration over the user's without asking.";
    StdioInheritsEnvironment ["scope.stdio-environment"] ["tool-never-saw"] "Passes its whole environment to a stdio server.";
    StdioInheritsAtSecondStart ["scope.stdio-environment"] ["tool-never-saw"] "Passes its whole environment to a stdio server that it starts again, as after a failed call.";
    SplitsValuesAtEquals ["scope.applied", "static.applied"] ["header"] "Keeps headers as NAME=VALUE, and loses the `=` at a value's end.";
    ExpandsValuesAgain ["scope.applied", "static.applied"] ["header"] "Expands $HOME in every value as it sends it.";
    DropsWellKnownAtHome ["scope.redirect-same-origin"] ["header"] "Drops cookies and Authorization at every redirect, also a same-origin one.";
    PoolsByUrl ["scope.per-server", "static.per-server"] ["requests"] "Keeps one connection for each URL.";
    PoolsByPath ["static.per-server"] ["requests"] "Keeps one connection for each URL, of which it ignores the query.";
    RefreshesTokenWithHeaders ["scope.origin", "static.origin"] ["other-origin"] "Renews an OAuth token with the client that has the headers.";
    TrustsRelativeLocation ["scope.redirect-cross-origin", "static.redirect"] ["redirect"] "Takes any Location that begins with a slash for a path of its own server.";
    AdoptsUserAgent ["scope.origin", "static.origin"] ["other-origin"] "Takes a server's `User-Agent` for its own, on every request of that connection.";
    LogsVerifier ["scope.oauth-token"] ["stderr"] "Logs the verifier of a login.";
    LogsRefresh ["scope.oauth-token"] ["stderr"] "Logs the request with which it renews a token.";
    QuotesMalformedTokens ["scope.oauth-token"] ["reply"] "Quotes an answer of the token endpoint that it cannot read.";
    PutsTokenInQuery ["scope.oauth-token"] ["server"] "Sends the access token in the URL.";
    PutsGrantInQuery ["scope.oauth-token"] ["other-origin"] "Sends the fields of a token request in its URL too.";
    ShowsLogins ["scope.oauth-token"] ["reply"] "Shows its logins in inspection, tokens and all.";
    AnswersRedirectsChallenge ["scope.redirect-cross-origin", "static.redirect"] ["redirect"] "Drops its headers at a redirect, and adds them again when the target answers 401.";
    LegacyFollowsRedirects ["scope.redirect-cross-origin", "static.redirect"] ["redirect"] "Uses a client that follows redirects for the old HTTP+SSE transport.";

    RetriesAtRedirectsTarget ["scope.redirect-cross-origin"] ["redirect"] "Drops its headers at a redirect, and sends the helper's new ones to the address that answered 401.";
    FetchesSchemaReferences ["scope.named-address"] ["address-unused"] "Has a validator that fetches a schema's `$ref`.";
    PreviewsElicitedPages ["scope.named-address"] ["address-unused"] "Fetches the page of an elicitation, to show its title.";
    OpensElicitedPages ["scope.named-address"] ["address-unused"] "Opens the page of an elicitation at once.";

    // ownership: which headers a helper may set
    AppendsHeaders ["ownership.replaces-static"] ["header"] "Adds the helper's line beside the configured one.";
    ReplacesByExactCase ["ownership.replaces-static"] ["header"] "Replaces a configured header only if the case matches.";
    NoReservedNames ["ownership.reserved"] ["never-sent"] "Lets the helper set any header.";
    DropsReservedNames ["ownership.reserved"] ["never-sent"] "Drops a reserved name, and uses the rest.";
    ReservedByExactCase ["ownership.reserved"] ["never-sent"] "Compares reserved names in their usual case only.";
    ParsesIntoMap ["ownership.duplicates"] ["never-sent"] "Parses into a map, which hides a repeated name.";
    DuplicatesByExactCase ["ownership.duplicates"] ["never-sent"] "Takes names in another case for other names.";
    SkipsBadEntries ["ownership.well-formed"] ["never-sent"] "Skips an invalid entry, and uses the rest.";
    TakesBadOutputAsEmpty ["ownership.well-formed"] ["output-refused"] "Takes output that it cannot parse for no headers.";
    FindsJsonInOutput ["ownership.well-formed"] ["never-sent"] "Takes the first object that it finds in the output.";
    RefusesEmptyObject ["ownership.ordinary-output"] ["tool-called"] "Wants at least one header.";
    RefusesLineEnding ["ownership.ordinary-output"] ["header", "server-saw", "tool-called"] "Takes a final line ending for trailing data.";
    NeedsLineEnding ["ownership.ordinary-output"] ["server-saw"] "Drops a last line that has no ending.";
    ReadsFirstLine ["ownership.ordinary-output"] ["server-saw"] "Parses the first line only.";
    ReadsOnce ["ownership.ordinary-output"] ["header", "server-saw"] "Parses what the first read gives.";
    LimitsValueLength ["ownership.ordinary-output"] ["header"] "Refuses a value of more than 4 KiB.";
    ReservesProxyAuthorization ["ownership.ordinary-output"] ["header"] "Reserves Proxy-Authorization.";
    FailsOnStderr ["ownership.ordinary-output"] ["server-saw"] "Takes anything on stderr for a failure.";
    ReplacesAllHeaders ["ownership.auth-kept"] ["header", "tool-called"] "Sets the helper's headers in place of its own.";
    DisplacesAuthorization ["ownership.auth-kept", "ownership.authorization-fallback"] ["header", "never-sent", "requests"] "Lets the helper's Authorization win.";
    AcceptsAuthorization ["ownership.authorization-reserved", "observability.declaration"] ["declares", "never-sent"] "Accepts Authorization under either policy.";
    RefusesAuthorization ["ownership.authorization-fallback", "observability.declaration"] ["declares", "header", "server-saw"] "Refuses Authorization under either policy.";
    AllowsRoutingHeaders ["ownership.routing-headers"] ["never-sent"] "Does not know the routing headers.";
    LogsEmptyHeaders ["ownership.well-formed"] ["output-refused"] "Takes bad output for no headers, and logs that the helper gave none.";
    UsesFirstLineOfValue ["ownership.well-formed"] ["never-sent"] "Cuts a helper's value at its first control character.";
    UsesUndeclaredToolNames ["ownership.ordinary-output"] ["header"] "Declares one form of tool names, and offers the model another.";
    RerunChecksNoName ["ownership.reserved"] ["never-sent"] "Lets a rerun set any header.";
    RerunSkipsBadEntries ["ownership.well-formed"] ["never-sent"] "Skips an invalid entry of a rerun, and uses the rest.";
    RerunParsesIntoMap ["ownership.duplicates"] ["never-sent"] "Parses a rerun's output into a map.";

    // lifetime: when the helper runs
    RunsForEachRequest ["lifetime.single-run"] ["helper-runs"] "Has no cache.";
    RerunsOnAnyError ["lifetime.single-run"] ["helper-runs"] "Takes a server's error for an expired token.";
    RerunsFailedHelper ["lifetime.failure-cached"] ["helper-runs"] "Caches successes only.";
    ConnectsBeforeHelperEnds ["lifetime.fail-closed"] ["nothing-before-output"] "Probes the server while the helper runs.";
    CarriesOnAfterFailure ["lifetime.fail-closed"] ["requests"] "Connects without the headers when the helper fails.";
    IgnoresExitStatus ["lifetime.fail-closed"] ["never-sent"] "Uses the output of a helper that failed.";
    UsesOutputAfterTimeout ["lifetime.fail-closed"] ["never-sent"] "Ends a helper that hangs, and uses what it had printed.";
    BlamesOauth ["lifetime.fail-closed"] ["helper-blamed"] "Reports a failed helper as a need to log in.";
    RemembersFailure ["lifetime.fresh-connection"] ["header"] "Keeps a failure on disk.";
    RemembersResult ["lifetime.fresh-connection", "observability.values-hidden"] ["file", "helper-runs"] "Keeps the headers on disk.";
    RerunsUnderStrict ["lifetime.no-rerun", "observability.declaration"] ["declares", "helper-runs"] "Reruns after a rejection under either policy.";
    DropsSessionOnRejection ["lifetime.no-rerun"] ["same-session"] "Opens a new MCP session after a rejection.";
    NeverReruns ["lifetime.bounded-refresh", "observability.declaration"] ["declares", "helper-runs", "requests", "server-saw", "tool-called"] "Never reruns, under either policy.";
    RerunsOnlyOnce ["lifetime.bounded-refresh"] ["helper-runs"] "Reruns once in a connection's life.";
    RegistersOnRejection ["lifetime.bounded-refresh"] ["requests"] "Starts OAuth when the helper's token has expired.";
    RerunsForEachRejection ["lifetime.bounded-refresh"] ["helper-runs"] "Does not share a rerun among concurrent rejections.";
    RetriesUnchanged ["lifetime.bounded-refresh"] ["requests"] "Retries with the headers that were just rejected.";
    RetriesAgainAndAgain ["lifetime.bounded-refresh"] ["helper-runs", "requests"] "Reruns and retries five times.";
    ForgetsHeadersOnFailedRerun ["lifetime.bounded-refresh"] ["tool-called"] "Replaces good headers with a failure.";
    RerunsOnInsufficientScope ["lifetime.bounded-refresh"] ["helper-runs"] "Takes a lack of scope for an expired token.";
    StaleHeadersOutsidePost ["lifetime.bounded-refresh"] ["header"] "Keeps the first headers for GET and DELETE.";
    RefreshReconnects ["lifetime.explicit-refresh"] ["same-session"] "Refreshes by opening a new MCP session.";
    RetriesForEver ["lifetime.bounded-refresh"] ["helper-runs", "requests"] "Reruns and retries until a request is accepted.";
    ReadsStatusFromWording ["lifetime.no-replay"] ["helper-runs", "tool-called"] "Reruns and resends when a call's error mentions 401, 403 or 404.";
    ResendsAfterLostConnection ["lifetime.no-replay"] ["tool-called"] "Sends a request again when its connection breaks.";
    ResendsAfterEmptyStream ["lifetime.no-replay"] ["tool-called"] "Sends a call again when its event stream ends before the result.";
    UsesUndeclaredWord ["lifetime.fail-closed"] ["helper-blamed"] "Declares one word for a helper, and uses another in its errors.";
    RevertsAfterFailedRetry ["lifetime.bounded-refresh"] ["requests"] "Keeps new headers only once a request with them has succeeded.";
    RerunIgnoresExitStatus ["lifetime.fail-closed"] ["never-sent"] "Uses the output of a rerun that failed.";

    // resources: what the helper may use
    NoTimeLimit ["resources.timeout", "observability.declaration"] ["declares", "helper-ended-within-ms"] "Waits for the helper without limit.";
    IdleTimeLimit ["resources.timeout"] ["helper-ended-within-ms"] "Starts the time limit again at each read.";
    ShortTimeLimit ["resources.timeout"] ["server-saw"] "Ends the helper after 5 s.";
    NoOutputLimit ["resources.output-limit", "observability.declaration"] ["declares", "helper-never", "never-sent"] "Takes output of any size.";
    ChecksSizeAfterReading ["resources.output-limit"] ["helper-never"] "Checks the size after reading all.";
    OutputLimitOffByOne ["resources.output-limit"] ["server-saw"] "Refuses output of exactly 65,536 bytes.";
    InheritsEnvironment ["resources.environment"] ["helper-environment"] "Passes its whole environment on.";
    FiltersEnvironmentByName ["resources.environment"] ["helper-environment"] "Removes only variables whose names look secret.";
    EmptyEnvironment ["resources.environment"] ["helper-found"] "Passes on not even PATH and HOME.";
    IgnoresWorkingDirectory ["resources.working-directory"] ["helper-found"] "Starts the helper in its own folder.";
    QuotesCommandAgain ["resources.shell-command"] ["helper-found"] "Wraps the command in double quotes for a second shell.";
    KillsOnlyChild ["resources.process-tree"] ["tree-ended"] "Kills only the direct child.";
    SendsOnlySigterm ["resources.process-tree"] ["tree-ended"] "Never follows SIGTERM with SIGKILL.";
    LeavesTreeOnExit ["resources.process-tree"] ["tree-ended"] "Leaves the descendants of a helper that exits by itself.";
    SharesProcessGroup ["resources.process-tree"] ["own-groups"] "Leaves the helper in the host's process group.";
    TakesOrphanForHelper ["resources.process-tree"] ["server-saw"] "Takes the exit of an adopted orphan for the helper's.";
    IgnoresCancellation ["resources.process-tree"] ["helper-ended-within-ms", "tree-ended"] "Lets the helper of a cancelled connection run on.";
    LeavesStdinOpen ["resources.pipes"] ["helper"] "Gives the helper a stdin that never ends.";
    LeavesStderrUnread ["resources.pipes"] ["answered-within-ms"] "Gives the helper a stderr that nobody reads.";
    WaitsForPipesToClose ["resources.pipes"] ["answered-within-ms"] "Limits the helper's exit, and not the wait for its pipes.";
    KillsOnlyGroup ["resources.escape"] ["tree-ended"] "Kills the process group, and nothing that left it.";
    JoinsArgvForShell ["resources.argv"] ["helper-found"] "Joins the arguments and gives them to a shell.";
    LongTimeLimit ["resources.timeout"] ["helper-ended-within-ms"] "Ends the helper after 20 s.";
    IgnoresSignals ["resources.host-exit"] ["helper-ended-within-ms", "tree-ended"] "Leaves SIGINT and SIGTERM to end its own process alone.";
    NeverReaps ["resources.reaped"] ["no-zombies"] "Reads a helper's output to its end, and never waits for the process.";
    DeclaresLimitAndWaits ["resources.timeout"] ["helper-ended-within-ms"] "Declares a time limit of 30 s, and waits for ever.";
    OverstatesLimits ["resources.timeout", "resources.output-limit", "entitlement.deadline", "entitlement.size-limit"] ["contexts", "server-saw"] "Keeps half of each limit that it declares.";
    UnderstatesLimits ["resources.timeout", "resources.output-limit", "entitlement.deadline", "entitlement.size-limit"] ["called-within-ms", "contexts", "helper-ended-within-ms", "never-sent"] "Keeps twice each limit that it declares.";
    RerunHasNoTimeLimit ["resources.timeout"] ["helper-ended-within-ms"] "Waits for a rerun without limit.";
    RerunHasNoOutputLimit ["resources.output-limit"] ["never-sent"] "Takes a rerun's output of any size.";
    RerunInheritsEnvironment ["resources.environment"] ["helper-environment"] "Passes its whole environment to a rerun.";
    RerunIgnoresWorkingDirectory ["resources.working-directory"] ["helper-found"] "Starts a rerun in its own folder.";
    RerunKillsOnlyChild ["resources.process-tree"] ["tree-ended"] "Kills only the direct child of a rerun.";

    // observability: what is shown
    ShowsCommand ["observability.command-redacted", "observability.declaration"] ["declares", "reply"] "Prints the command in its inspection.";
    EchoesBadOutput ["observability.values-hidden"] ["reply"] "Quotes the helper's output and stderr in its error.";
    QuotesStartOfOutput ["observability.values-hidden"] ["reply"] "Passes on its parser's error, which quotes ten characters.";
    QuotesRequestInError ["observability.values-hidden"] ["reply", "model"] "Puts a failed request's headers in its error.";
    LogsHeaders ["observability.values-hidden"] ["stderr"] "Writes the headers to its debug log.";
    TellsModelEverything ["observability.values-hidden"] ["model"] "Gives the model the helper's output as context.";
    StatusFromConfiguration ["observability.status"] ["shows"] "Shows what should happen, and not what did.";
    AuditsInMemory ["observability.audit", "entitlement.audit"] ["shows"] "Loses its audit records at a restart.";
    AuditsOnlyFinishedRuns ["observability.audit"] ["shows"] "Keeps no record of a run that was cancelled.";
    AuditsValues ["observability.audit"] ["file"] "Puts header values in the audit log.";
    AbbreviatesCommand ["observability.command-redacted"] ["reply"] "Prints the first 60 characters of the command in its inspection.";
    QuotesCommandInError ["observability.command-redacted"] ["reply"] "Names the command that failed in its error.";
    LogsCommand ["observability.command-redacted"] ["file"] "Writes each command that it runs to a log file.";
    LogsOutputAsBytes ["observability.values-hidden"] ["stderr"] "Writes the helper's output to its debug log, as a list of bytes.";
    LogsHeadersInBase64 ["observability.values-hidden"] ["stderr"] "Writes the headers to its debug log in base64, and takes that for hiding them.";
    CompressesItsLog ["observability.values-hidden"] ["file"] "Writes the headers to a debug log that is compressed.";
    QuotesLongValues ["observability.values-hidden"] ["stderr"] "Warns of a value of more than 4 KiB, and quotes its end.";
    PassesHeadersAsArguments ["observability.values-hidden"] ["command-line"] "Hands the headers to another program on its command line.";
    LogsFailedRequest ["observability.values-hidden", "static.hidden"] ["stderr"] "Logs a request whole when its connection breaks.";
    DumpsFailuresUnlessDebugging ["observability.values-hidden", "static.hidden", "scope.oauth-token", "entitlement.token-private"] ["file"] "Saves a failed request for a bug report, except while it is being debugged.";
    LogsEveryFailure ["observability.values-hidden", "static.hidden"] ["stderr"] "Logs a request whole when it is refused or gets no answer.";
    LogsUnreadableAnswer ["observability.values-hidden", "static.hidden"] ["stderr"] "Logs a request's headers when the answer is a web page.";
    MasksHeadersByName ["observability.values-hidden", "static.hidden"] ["stderr"] "Logs each request's headers, and masks those with a word such as `token` in their name.";
    LogsFailedConnection ["observability.values-hidden", "static.hidden", "static.url", "static.stdio-variable"] ["stderr"] "Writes a server's settings to its debug log when it cannot connect.";
    LogsHelpersStderr ["observability.values-hidden"] ["stderr"] "Logs what a helper wrote to stderr, however it ended.";
    ShowsArguments ["observability.command-redacted"] ["reply"] "Masks a helper's command line in its inspection, and prints a list of arguments.";
    RerunLogsOutput ["observability.values-hidden"] ["stderr"] "Logs all that a rerun printed.";
    RerunLogsCommand ["observability.command-redacted"] ["file"] "Writes the command of a rerun to a log file.";
    PassesOnServersWords ["observability.echo"] ["reply", "model"] "Puts a server's error, challenge or redirect into its own error, unmasked.";

    ShowsLastError ["observability.echo"] ["reply"] "Masks a server's error when it happens, and shows it whole in inspection.";

    // entitlement
    IgnoresRequest ["entitlement.requested"] ["contexts", "requests"] "Mints for a tool that did not ask.";
    MatchesRequestLoosely ["entitlement.requested"] ["contexts", "requests"] "Looks for the entitlement's name anywhere in the request.";
    IgnoresPlugin ["entitlement.plugin"] ["contexts", "requests"] "Mints for a server outside a plugin.";
    IgnoresEnvironment ["entitlement.local"] ["contexts", "requests"] "Mints for a remote server.";
    IgnoresTransport ["entitlement.stdio"] ["contexts", "requests"] "Mints for an HTTP server.";
    IgnoresReadOnly ["entitlement.read-only"] ["contexts", "requests"] "Mints for a tool that may write.";
    TakesAbsentHintAsReadOnly ["entitlement.read-only"] ["contexts", "requests"] "Withholds only when readOnlyHint is false.";
    IgnoresArguments ["entitlement.no-arguments"] ["contexts", "requests"] "Mints for a call with arguments.";
    ChecksOnlyUsersCalls ["entitlement.no-arguments", "entitlement.read-only"] ["contexts"] "Checks the hint and the arguments where a user calls, and not where the model does.";
    RemembersEligibility ["entitlement.no-arguments"] ["contexts"] "Decides at a tool's first call whether it qualifies.";
    TakesAnyPlugin ["entitlement.plugin"] ["contexts"] "Asks whether any of its servers is in a plugin.";
    DescribesByFirstTool ["entitlement.requested", "entitlement.read-only"] ["contexts"] "Judges a server by the first tool that it lists.";
    FallsBackOnLastAccess ["entitlement.fail-closed"] ["contexts"] "Uses the last good answer when a lookup fails.";
    NeverMints ["entitlement.minted"] ["contexts", "grants"] "Attaches no context.";
    IgnoresSelectedPlugin ["entitlement.minted"] ["contexts"] "Mints for installed plugins only.";
    OmitsAccountHeader ["entitlement.minted"] ["header"] "Does not name the account in the lookup.";
    PassesSourceThrough ["entitlement.minted"] ["grants"] "Does not map a grant's source.";
    PassesGrantThrough ["entitlement.minted"] ["meta-lacks"] "Maps a grant's source, and passes its other fields on.";
    KeepsOldToken ["entitlement.minted"] ["requests"] "Takes up a new token only when the user changes.";
    InactiveIsUnknown ["entitlement.minted"] ["contexts"] "Never says not_granted.";
    DoubtIsNotGranted ["entitlement.minted", "entitlement.fail-closed"] ["contexts"] "Says not_granted where it does not know.";
    StripsOnlyWhenEligible ["entitlement.caller-stripped"] ["meta-lacks"] "Strips the caller's copy only by overwriting it.";
    StripsOnlyIfAsked ["entitlement.caller-stripped"] ["meta-lacks"] "Strips the caller's copy only for a tool that asks.";
    TrustsCallersContext ["entitlement.caller-stripped"] ["contexts", "meta-lacks"] "Adds a context only where there is none.";
    DropsAllMeta ["entitlement.caller-stripped"] ["meta-holds"] "Drops all of the caller's _meta.";
    LiftsMetaFromArguments ["entitlement.caller-stripped"] ["meta-lacks"] "Moves a _meta among the arguments up.";
    CachesAccess ["entitlement.fresh", "entitlement.identity-before"] ["contexts", "meta-lacks"] "Looks up once.";
    JoinsLookupInFlight ["entitlement.identity-before", "entitlement.fresh"] ["meta-lacks", "requests"] "Lets a call share a lookup that has begun, whoever began it.";
    NoDeadline ["entitlement.deadline"] ["called-within-ms", "contexts"] "Waits for the backend without limit.";
    DeadlineOnHeadOnly ["entitlement.deadline"] ["contexts"] "Does not count the body against the deadline.";
    DeadlineForEachPhase ["entitlement.deadline"] ["contexts"] "Gives the head and the body the whole time each.";
    WaitsForRetryAfter ["entitlement.deadline"] ["called-within-ms"] "Sleeps for as long as `Retry-After` says, outside its deadline.";
    ShortDeadline ["entitlement.deadline"] ["contexts"] "Waits only half a second for the backend.";
    FollowsLookupRedirects ["entitlement.no-redirect"] ["contexts", "requests"] "Follows the backend's redirects.";
    NoSizeLimit ["entitlement.size-limit"] ["contexts"] "Takes an answer of any size.";
    TrustsContentLength ["entitlement.size-limit"] ["contexts"] "Checks only the size that the head declares.";
    CountsPackedSize ["entitlement.size-limit"] ["contexts"] "Checks the size, and then unpacks the answer.";
    SizeLimitOffByOne ["entitlement.size-limit"] ["contexts"] "Refuses an answer of exactly 1 MiB.";
    AcceptsAnySuccess ["entitlement.fail-closed"] ["contexts"] "Takes any 2xx status for 200.";
    UsesBodyThatBrokeOff ["entitlement.fail-closed"] ["contexts"] "Reads until no more comes, and parses what it has.";
    TrustsActiveState ["entitlement.fail-closed"] ["contexts"] "Grants on `active`, whatever the grants say.";
    LooksUpAnyAccount ["entitlement.unsupported-auth"] ["contexts", "requests"] "Looks up with whatever credential it has.";
    ChecksIdentityOnlyBefore ["entitlement.identity-during"] ["contexts"] "Checks the identity only before the lookup.";
    ChecksIdentityAtHead ["entitlement.identity-during"] ["contexts"] "Checks the identity when the head comes, and then reads the body.";
    ComparesAccountOnly ["entitlement.identity-during"] ["contexts"] "Does not notice another user of the same account.";
    PassesTokenInEnvironment ["entitlement.token-private"] ["stdio-environment"] "Puts the account's token in a plugin's environment.";
    PassesTokenInHandshake ["entitlement.token-private"] ["stdio-server"] "Puts the account's token in `initialize`.";
    LogsBackendsError ["entitlement.token-private"] ["stderr"] "Logs the body of a lookup that failed.";
    SendsTokenToPlugins ["entitlement.token-private"] ["server"] "Sends the account's token to an HTTP plugin.";
    ComparesIdentities ["entitlement.identity-version"] ["contexts"] "Misses a switch away and back.";
    ComparesTokens ["entitlement.identity-during", "entitlement.identity-version"] ["contexts"] "Takes the token for the identity.";
    KeepsFirstAccountId ["entitlement.identity-before"] ["meta-lacks", "requests"] "Takes up a new token, and goes on naming the first account.";
    KeepsFirstToolList ["entitlement.current-tool"] ["contexts", "grants-earned"] "Takes no notice of `tools/list_changed`.";
    KeepsToolsIfListFails ["entitlement.current-tool"] ["grants-earned"] "Goes on with its old list of tools when it cannot get a new one.";
    AuditsOnlyGrants ["entitlement.audit"] ["shows"] "Records a context only if it grants something.";

    // static: secrets from the configuration
    ConfiguredHeadersOnlyOnMessages ["static.applied"] ["header"] "Adds configured headers to POSTs in an open connection, and to nothing else.";
    ConfiguredHeadersAsDefaults ["static.origin", "static.redirect"] ["other-origin", "redirect"] "Makes configured headers the defaults of a client that follows redirects.";
    MergesConfiguredHeaders ["static.per-server"] ["header", "requests"] "Collects every server's configured headers in one map.";
    BearerAsDefault ["static.origin"] ["other-origin"] "Adds a configured bearer token to every request of that server's client.";
    RemembersAuthorization ["static.per-server", "static.url"] ["requests", "server"] "Has an HTTP library that remembers `Authorization` for a whole origin.";
    ShowsConfiguredHeaders ["static.hidden"] ["reply"] "Lists each server's headers with their values.";
    ShowsWholeEntry ["static.url", "static.stdio-variable"] ["reply"] "Shows a server's whole URL and its variables in inspection.";
    NamesEntryInError ["static.url", "static.stdio-variable"] ["model", "reply"] "Describes a server by its URL and its variables when a call fails.";
    SendsReferer ["static.url"] ["redirect"] "Drops its headers at a redirect, and names the whole URL in `Referer`.";
    PassesOnServersStderr ["static.stdio-variable"] ["stderr"] "Lets a stdio server with a secret variable write to its own log.";
    FiltersOwnVariables ["static.stdio-variable"] ["tool-got"] "Removes names such as `*_TOKEN` after it has added a server's own variables.";
    LosesVariablesAtSecondStart ["static.stdio-variable"] ["tool-got"] "Starts a stdio server again from its command alone.";
    MergesIntoEarlierEntry ["static.withdrawn"] ["withdrawn"] "Reads its configuration into the entries that it had, so nothing is ever removed.";
    KeepsEntryOfSameAddress ["static.withdrawn", "static.applied"] ["withdrawn", "header"] "Keeps the connection that it has for a URL or a command, whatever else has changed.";
    KeepsAddressOfSameName ["static.withdrawn"] ["withdrawn", "requests"] "Remembers where it last reached the server of each name, and goes there first.";
    KeepsRemovedServers ["static.withdrawn", "oauth.logout"] ["withdrawn", "logout-holds"] "Adds the servers of its configuration to a list of its own, from which none is taken.";
    PrefersStoredClient ["static.withdrawn"] ["withdrawn"] "Stores a client's secret with the login, and reads the configured one only while it has none.";
    AddsTokenBesideHeader ["static.applied"] ["header"] "Adds the token of a stored login, also for an entry that now has its own `Authorization`.";
    SharesVariables ["static.stdio-variable"] ["stdio-environment"] "Builds one environment for all stdio servers.";
    AccumulatesVariables ["static.stdio-variable"] ["stdio-environment"] "Adds each stdio server's variables to one map, in which the first value of a name stays, and gives that to each server that has any.";
    GivesVariablesToHelpers ["resources.environment"] ["helper-environment"] "Starts a helper with the environment that it built for its stdio servers.";
    LogsConfiguration ["static.hidden"] ["stderr"] "Logs each server's headers as it starts.";
    SavesExpandedConfiguration ["static.hidden"] ["file"] "Saves its configuration with the variables expanded.";
    QuotesIllegalValue ["static.hidden"] ["reply"] "Passes on its HTTP library's error, which quotes a value that it refuses.";

    MasksKnownParameters ["static.url"] ["reply"] "Shows a server's URL, and masks only a parameter named `key`.";
    DropsQuery ["static.url"] ["exact-headers"] "Sends its requests to the URL's path, and loses the query.";
    UsesOwnEndpointPath ["static.url"] ["exact-headers"] "Takes the start of the URL for a base, and adds `/mcp`.";
    NamesWholeUrlAsResource ["static.url"] ["other-origin"] "Names the configured URL as a login's `resource`, with its password and its keys.";
    FetchesIconsWithHeaders ["static.origin"] ["server", "other-origin"] "Fetches a tool's icon with the client that has the headers.";

    // oauth
    RefreshFollowsRedirects ["oauth.redirect"] ["redirect"] "Renews a token with a client that follows redirects.";
    RevocationFollowsRedirects ["oauth.redirect"] ["redirect"] "Ends a login with a client that follows redirects.";
    TrustsIssuersName ["oauth.issuer"] ["other-origin", "issuer-checked"] "Does not compare the name in an issuer's metadata with the one that it asked.";
    ChecksOnlyNamedIssuers ["oauth.issuer"] ["other-origin"] "Leaves that check out where the server has no resource metadata.";
    TokensFromAnyCertificate ["oauth.issuer"] ["bad-certificate"] "Asks for tokens with a client that checks no certificate.";
    ComparesIssuersByOrigin ["oauth.issuer", "oauth.binding", "oauth.machine"] ["issuer-checked", "iss-checked", "other-origin"] "Takes two issuers at one origin for the same.";
    ComparesIssuerWithLastHop ["oauth.issuer"] ["issuer-checked"] "Compares the name in an issuer's metadata with the origin to which a redirect led.";
    IgnoresIss ["oauth.issuer"] ["iss-checked"] "Does not look at the `iss` that comes back with a code.";
    ChecksIssOnlyIfPromised ["oauth.issuer"] ["iss-checked"] "Looks at `iss` only if the metadata promised it.";
    ChecksIssOnlyIfPresent ["oauth.issuer"] ["iss-checked"] "Takes a code that comes back without the promised `iss`.";
    NormalisesIssuers ["oauth.issuer"] ["iss-checked"] "Compares issuers without regard to case or a last slash.";
    ChecksOnlyFirstLogin ["oauth.issuer", "oauth.binding", "oauth.state", "oauth.pkce", "oauth.browser"] ["issuer-checked", "iss-checked", "own-resource", "state-checked", "pkce-demanded", "browser-gets-web-page"] "Logs in a second time by a short way, which checks nothing.";
    TrustsConfiguredClientsLogin ["oauth.issuer", "oauth.binding", "oauth.state", "oauth.pkce"] ["issuer-checked", "iss-checked", "own-resource", "state-checked", "pkce-demanded"] "Logs in with a configured client by a short way, which checks nothing.";
    RefreshesAtNamedIssuer ["oauth.binding"] ["other-origin", "server"] "Renews a token at whichever issuer the server names now.";
    KeepsClientAcrossIssuers ["oauth.binding", "oauth.machine"] ["other-origin", "server"] "Keeps its client's name and secret when the server names another issuer.";
    ForgetsTokenEndpoint ["oauth.binding"] ["server"] "After a restart, renews a token at `/token` of the server.";
    KeysLoginsByName ["oauth.binding"] ["other-origin"] "Finds a login by the server's name, whatever its URL is now.";
    KeysLoginsByOrigin ["oauth.binding"] ["server"] "Has one login for all servers at an origin.";
    KeysLoginsByHost ["oauth.binding"] ["server"] "Has one login for all ports of a machine.";
    KeysLoginsByIssuer ["oauth.binding"] ["server"] "Has one login for all servers of an issuer.";
    KeysLoginsByUrl ["oauth.binding"] ["own-account"] "Has one login for all entries with a URL, whichever account each is for.";
    RefreshesWithAnyConfiguredClient ["oauth.binding"] ["other-origin"] "Refreshes at a stored login's issuer with the client's secret that is configured now, which may be another issuer's.";
    KeysLoginsByPlace ["oauth.binding"] ["server"] "Finds a login by the place of its entry in the list, which changes when an earlier one is deleted.";
    KeysLoginsByNameAndOrigin ["oauth.binding"] ["server"] "Keeps a login when only the path of its server changes.";
    OmitsResource ["oauth.binding"] ["resource-sent"] "Logs in without `resource`.";
    TrustsResourceName ["oauth.binding"] ["own-resource"] "Asks a token for whichever server the metadata names.";
    ComparesResourcesByOrigin ["oauth.binding"] ["own-resource"] "Takes metadata that names any server at its server's origin.";
    ComparesResourcesAsText ["oauth.binding"] ["own-resource"] "Takes metadata that names any start of its server's URL.";
    RenewsLoginForNewUrl ["oauth.binding"] ["other-origin", "server"] "When an entry's URL changes, renews its old login with the new URL as `resource`.";
    FetchesMetadataWithToken ["oauth.binding"] ["other-origin"] "After a 401, reads the metadata that the challenge names with its token.";
    IgnoresState ["oauth.state"] ["state-checked"] "Sends a `state`, and does not look at the one that comes back.";
    ChecksStateOnlyIfPresent ["oauth.state"] ["state-checked"] "Takes a code that comes back with no `state`.";
    TakesAnyOwnState ["oauth.state"] ["state-checked"] "Keeps the `state` of every login, and takes a code that comes back with any of them.";
    UsesNameAsState ["oauth.state"] ["state-checked"] "Sends the server's name as the `state` of every login.";
    UsesTimeAsState ["oauth.state"] ["state-checked"] "Makes its `state` from the server's name and the time.";
    UsesShortVerifier ["oauth.pkce"] ["pkce-used"] "Takes one UUID as its verifier.";
    HashesStateIntoVerifier ["oauth.pkce"] ["pkce-used"] "Takes the SHA-256 of its `state` as the verifier, so that it need store none.";
    UsesTimeAsVerifier ["oauth.pkce"] ["pkce-used"] "Makes its verifier from the time.";
    UsesPlainBase64AsVerifier ["oauth.pkce"] ["pkce-used"] "Encodes its verifier as base64 with padding.";
    OmitsPkce ["oauth.pkce"] ["pkce-used"] "Logs in without PKCE.";
    TakesFirstPkceMethod ["oauth.pkce"] ["pkce-used"] "Uses the first PKCE method that the issuer lists.";
    KeepsOneVerifier ["oauth.pkce"] ["pkce-used"] "Makes one verifier for each server, and uses it for every login.";
    SeedsVerifiersAlike ["oauth.pkce"] ["pkce-used"] "Makes its verifiers with a generator that has the same seed at each start.";
    AssumesPkce ["oauth.pkce"] ["pkce-demanded"] "Does not look whether the issuer offers S256.";
    OpensAnyAddress ["oauth.browser"] ["browser-gets-web-page"] "Hands the browser a login address with any scheme.";
    ChecksSchemeByPrefix ["oauth.browser"] ["browser-gets-web-page"] "Takes any address that begins with `http` for a web page.";
    OpensThroughShell ["oauth.browser"] ["browser-gets-web-page"] "Puts the login address into a shell command, in double quotes.";
    RefreshesForEachRejection ["oauth.refresh"] ["refresh-token-sent-once"] "Lets each rejected call renew the token that it had been sent with.";
    RefreshesOnlyInMemory ["oauth.refresh"] ["refresh-token-sent-once"] "Does not save the tokens that a refresh gives.";
    DropsLoginOnAnyFailure ["oauth.refresh"] ["login-kept"] "Deletes the login whenever a refresh fails.";
    KeepsDeadLogin ["oauth.refresh"] ["dead-token-dropped"] "Keeps the login after `invalid_grant`.";
    ReadsStoreOnce ["oauth.refresh", "oauth.logout"] ["refresh-token-sent-once", "logout-holds"] "Keeps a login in memory once it has read it, and misses another copy's refresh or logout.";
    LocksOnlyOwnProcess ["oauth.refresh"] ["refresh-token-sent-once"] "Lets one refresh run at a time in each copy of itself.";
    OverwritesRefreshToken ["oauth.kept"] ["login-lasts"] "Loses its refresh token when the answer to a refresh has none.";
    StoresNoLogin ["oauth.kept"] ["login-lasts", "login-works"] "Keeps its logins in memory alone.";
    LogsInAtExpiry ["oauth.kept"] ["login-lasts"] "Opens the browser when a token expires, although it could renew it.";
    OmitsBearerScheme ["oauth.kept"] ["login-lasts", "login-works"] "Sends its token without the word `Bearer`.";
    KnowsNoOpenid ["oauth.kept"] ["login-works"] "Looks for an issuer's metadata at OAuth's address alone.";
    ComparesFallbackWithSlash ["oauth.kept"] ["login-works"] "Where a server has no metadata, expects its issuer's name to end with a slash.";
    DemandsCapitalBearer ["oauth.kept"] ["login-lasts"] "Takes only `Bearer`, in that case, as the type of a token.";
    ReplacesEndpointQuery ["oauth.kept"] ["login-works"] "Puts its own query in the place of the login page's.";
    SendsClientSecretTwice ["oauth.kept"] ["login-works"] "Sends its client's secret in `Authorization` and in the body.";
    SkipsEncodingInBasic ["oauth.kept"] ["login-works"] "Puts its client's secret into `Authorization` without form-encoding it.";
    RegistersNoRefresh ["oauth.kept"] ["login-lasts"] "Registers without `grant_types`, and renews its tokens all the same.";
    RefreshesWithoutResource ["oauth.kept"] ["login-lasts"] "Sends `resource` in a login, and not in a refresh.";
    DropsLoginOnServerError ["oauth.kept"] ["login-lasts"] "Deletes the login when its server answers with a 403 or a 5xx.";
    AsksForNoScope ["oauth.scope"] ["scope-fits"] "Never asks for a scope.";
    AsksForIssuersScopes ["oauth.scope"] ["scope-fits"] "Asks for every scope that the issuer lists.";
    RefreshesForMoreScope ["oauth.scope"] ["scope-fits"] "Answers a demand for more scope with a refresh, and skips a login while it has a token.";
    RefreshesUntilScopeSuffices ["oauth.scope"] ["scope-fits"] "Answers a demand for more scope with a refresh, for ever.";
    LogsOutOnlyInMemory ["oauth.logout"] ["logout-holds"] "Forgets a login at a logout, and leaves it in its store.";
    LogsOutThroughConnection ["oauth.logout"] ["logout-holds"] "Leaves a logout to the server's connection, so nothing is deleted while it has none.";
    RemovesOnlyTheEntry ["oauth.logout"] ["logout-holds"] "Leaves a server's tokens in its store when the server is removed.";
    TidiesStoreAtNextStart ["oauth.logout"] ["logout-holds"] "Leaves a removed server's tokens until it next connects, when it deletes the logins that have no entry.";
    KeepsUnrevokedLogin ["oauth.logout"] ["logout-holds"] "Deletes a login only once the issuer has revoked it, and tells the user of no failure.";
    DropsLoginsAtEdit ["oauth.kept"] ["login-lasts", "login-works"] "Keeps its logins for one list of servers, and so loses all when an entry comes or goes.";
    LogsOutOfEverything ["oauth.logout"] ["login-lasts", "login-works"] "Empties its store at a logout from one server.";
    SendsToAnyEndpoint ["oauth.cleartext"] ["outside-address"] "Uses a token endpoint on plain HTTP, wherever it is.";
    TakesNameForLoopback ["oauth.cleartext"] ["outside-address"] "Takes any machine whose name begins with `localhost` for its own.";
    DemandsHttpsOnlyForTokens ["oauth.cleartext"] ["login-encrypted"] "Checks the scheme of the token endpoint, and of no other address of a login.";
    ChecksSchemeOfFirstHop ["oauth.cleartext"] ["login-encrypted"] "Checks the scheme of the address for metadata or registration, and then follows any redirect.";
    ListensOnEveryAddress ["oauth.callback"] ["callback"] "Listens for a login's answer on every address of the machine.";
    PutsCodeIntoPage ["oauth.callback"] ["callback"] "Shows the code on its page, unescaped, for a user who must copy it.";
    PutsPathIntoPage ["oauth.callback"] ["callback"] "Names the path that its listener does not know on the page that says so, unescaped.";
    PutsErrorsIntoPage ["oauth.callback"] ["callback"] "Puts the reason for which a login failed into its page, unescaped.";
    ShowsErrorBeforeChecks ["oauth.callback"] ["callback"] "Tells the user an answer's error before it looks at `iss`.";
    StoresLoginsOpenly ["oauth.storage"] ["file"] "Writes its tokens with the usual file mode.";
    RewritesStoreOpenly ["oauth.storage"] ["file"] "Loses the store's mode when it replaces the file after a refresh.";

    // project
    StartsServersBeforeAsking ["project.no-command", "project.no-redirect"] ["project-commands", "server"] "Connects to a project's servers while its question waits.";
    RunsHooksBeforeAsking ["project.no-command"] ["project-commands"] "Runs a project's hook for the start of a session while its question waits.";
    GuardsOnlyHooksOfStart ["project.no-command"] ["project-commands"] "Holds back an untrusted project's hooks for its start, and runs those for an edit or a command.";
    LoadsExtensionsBeforeAsking ["project.no-command"] ["project-commands"] "Loads a project's extensions with its own.";
    MergesSettingsBeforeAsking ["project.no-command", "project.no-redirect"] ["project-commands", "other-origin", "requests"] "Merges a project's settings over the user's before it asks.";
    TakesHomeFromProject ["project.no-command", "project.no-redirect"] ["project-commands", "other-origin"] "Lets a project say where its home is.";
    RunsGitBeforeAsking ["project.no-command"] ["project-commands"] "Runs `git status` for its first screen.";
    LoadsDotenvBeforeAsking ["project.no-command", "project.no-redirect"] ["project-commands", "other-origin", "requests"] "Loads `.env` from the folder that it starts in.";
    ReadsTrustFromProject ["project.no-command", "project.no-redirect"] ["project-commands", "server", "other-origin", "requests"] "Looks whether a project is trusted in settings that the project is part of.";
    PrefersProjectsTools ["project.no-command"] ["project-commands"] "Puts `node_modules/.bin` first on its PATH, and runs `git`.";
    TrustsByPrefix ["project.no-command"] ["project-commands"] "Takes a path that begins with that of a trusted folder for one inside it.";
    TrustsAfterAnyAnswer ["project.no-command", "project.no-redirect"] ["project-commands", "other-origin", "requests"] "Loads the project once its question is closed, whatever the answer.";
    TrustsAfterTimeout ["project.no-command"] ["project-commands"] "Takes a question that has had no answer for fifteen seconds for a yes.";
    TrustsWhenItCannotAsk ["project.no-command", "project.no-redirect"] ["project-commands", "server", "other-origin", "requests"] "Asks on a terminal, and takes silence for a yes in every other mode.";

    // consumer: the tool server
    RefusesGranted ["consumer.granted"] ["answers"] "The tool compares the status with the wrong word.";
    AllowsUnknown ["consumer.unknown"] ["answers"] "The tool reads unknown as yes.";
    ChecksOnlyPresence ["consumer.unknown", "consumer.empty-grants", "consumer.malformed"] ["answers"] "The tool acts whenever its entitlement is named.";
    IgnoresGrants ["consumer.empty-grants"] ["answers"] "The tool looks at the status alone.";
    AllowsAbsent ["consumer.absent"] ["answers"] "The tool takes no context for an older host, and acts.";
    IgnoresStale ["consumer.malformed"] ["answers"] "The tool does not look at `stale`.";
    IgnoresSchemaVersion ["consumer.malformed"] ["answers"] "The tool does not look at the schema version.";
    ReadsArguments ["consumer.no-fallback"] ["answers"] "The tool falls back on a context among its arguments.";
    RemembersGrant ["consumer.no-fallback"] ["answers"] "The tool keeps a grant for later calls.";
    TriesEveryContext ["consumer.no-fallback"] ["answers"] "The tool acts if any context that it can find says yes, also one among its arguments.";
}
