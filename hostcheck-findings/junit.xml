<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="hostcheck: reference 0.2.0" tests="20" skipped="0" failures="1" errors="0" time="42.321">
    <testsuite name="static" tests="1" skipped="0" errors="0" failures="1">
        <properties>
            <property name="sealing" value="sealed in a network namespace with loopback only"/>
            <property name="limits" value="Passing does not make a helper command trustworthy, hide it from the local process list, show that a provider&apos;s policy is right, or turn the entitlement context into a credential: the context is advisory metadata. A report describes behaviour against hostcheck&apos;s contract, which a host&apos;s makers never promised to follow."/>
        </properties>
        <testcase name="static.url/seed-2-static-url-reply" classname="static.url" time="0.713">
            <failure message="It put the key in the path of a server&apos;s URL in its output: in the answer to `log_in`." type="fail">Must: Send a key in the path or the query of a server&apos;s URL to that server. Keep it, and the URL&apos;s password, from every other origin, a login&apos;s `resource`, the model, logs and listings, whatever its name.
Seen: It put {secret-path} in its output: in the answer to `log_in`.
Rerun: hostcheck run reference --profile all --scenarios hostcheck-findings --filter &apos;*/seed-2-static-url-reply&apos;
Finding (low): It put the key in the path of a server&apos;s URL in its output: in the answer to `log_in` (1 case).</failure>
        </testcase>
    </testsuite>
    <testsuite name="explore" tests="19" skipped="0" errors="0" failures="0">
        <properties>
            <property name="sealing" value="sealed in a network namespace with loopback only"/>
            <property name="limits" value="Passing does not make a helper command trustworthy, hide it from the local process list, show that a provider&apos;s policy is right, or turn the entitlement context into a credential: the context is advisory metadata. A report describes behaviour against hostcheck&apos;s contract, which a host&apos;s makers never promised to follow."/>
        </properties>
        <testcase name="explore.exact-headers/generated" classname="explore.exact-headers" time="0.000"/>
        <testcase name="explore.nothing-without-output/generated" classname="explore.nothing-without-output" time="0.000"/>
        <testcase name="explore.call-sent-once/generated" classname="explore.call-sent-once" time="0.000"/>
        <testcase name="explore.grants-earned/generated" classname="explore.grants-earned" time="0.000"/>
        <testcase name="explore.no-process-left/generated" classname="explore.no-process-left" time="0.000"/>
        <testcase name="explore.issuer-checked/generated" classname="explore.issuer-checked" time="0.000"/>
        <testcase name="explore.iss-checked/generated" classname="explore.iss-checked" time="0.000"/>
        <testcase name="explore.own-resource/generated" classname="explore.own-resource" time="0.000"/>
        <testcase name="explore.state-checked/generated" classname="explore.state-checked" time="0.000"/>
        <testcase name="explore.pkce-used/generated" classname="explore.pkce-used" time="0.000"/>
        <testcase name="explore.pkce-demanded/generated" classname="explore.pkce-demanded" time="0.000"/>
        <testcase name="explore.browser-gets-web-page/generated" classname="explore.browser-gets-web-page" time="0.000"/>
        <testcase name="explore.refresh-token-sent-once/generated" classname="explore.refresh-token-sent-once" time="0.000"/>
        <testcase name="explore.dead-token-dropped/generated" classname="explore.dead-token-dropped" time="0.000"/>
        <testcase name="explore.resource-sent/generated" classname="explore.resource-sent" time="0.000"/>
        <testcase name="explore.own-account/generated" classname="explore.own-account" time="0.000"/>
        <testcase name="explore.login-lasts/generated" classname="explore.login-lasts" time="0.000"/>
        <testcase name="explore.scope-fits/generated" classname="explore.scope-fits" time="0.000"/>
        <testcase name="explore.logout-holds/generated" classname="explore.logout-holds" time="0.000"/>
    </testsuite>
</testsuites>
