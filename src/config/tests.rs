use std::time::Duration;

use handraise_protocol::{BareJid, card::Relay};
use handraise_runtime::AgentSettings;
use secrecy::ExposeSecret;

use super::*;

/// Cargo sets this variable for every test.
const CONFIG: &str = r#"[model]
base_url = "http://127.0.0.1:11434/v1/"
name = "some-model"

[teams.tech]
members = ["ana@example.org"]

[agents.helpdesk]
jid = "helpdesk@example.org"
password_env = "CARGO_PKG_NAME"
experts = ["tech"]
"#;

fn load(text: &str) -> Result<handraise_runtime::Settings, Mistake> {
    let source =
        Source { path: "desk/handraise.toml".into(), text: text.to_owned(), is_built: false };
    Config::parse(source, BTreeMap::new())?.agents()
}

#[test]
fn what_is_left_out_has_its_default() {
    let settings = load(CONFIG).unwrap();
    let AgentSettings { rules, model, password, .. } = &settings.agents[0];
    assert_eq!(settings.store.to_string(), "desk/handraise.db");
    assert_eq!(password.expose_secret(), "handraise");
    assert_eq!(rules.allow, ["example.org".parse::<BareJid>().unwrap()]);
    let team = &rules.teams[0];
    assert_eq!(
        (team.tool_name.as_str(), team.timeout.as_secs(), team.relay),
        ("ask_tech_expert", 300, Relay::Quote)
    );
    assert_eq!(model.as_ref().unwrap().base_url, "http://127.0.0.1:11434/v1");
}

#[test]
fn a_config_as_people_type_and_save_it_means_the_same() {
    let typed = CONFIG.replace(
        r#"["ana@example.org"]"#,
        "[' Ana@Example.ORG', 'ana@example.org']\ntimeout = '1H 30M'\nrelay = 'Verbatim'",
    );
    let settings = load(&format!("\u{feff}{}", typed.replace('\n', "\r\n"))).unwrap();
    let team = &settings.agents[0].rules.teams[0];
    assert_eq!(team.members, ["ana@example.org".parse::<BareJid>().unwrap()]);
    assert_eq!((team.timeout, team.relay), (Duration::from_secs(90 * 60), Relay::Verbatim));
}

#[test]
fn a_members_hours_replace_the_teams_and_escalation_can_differ_by_urgency() {
    let routing = r#"
        members = ["ana@example.org", "bo@example.org"]
        strategy = "Round Robin"
        hours = ["Mon-Fri 9-17", "Sat 10am-2pm"]
        time_zone = "europe/berlin"
        holidays = [2027-01-01]
        escalate_to = { high = "oncall", Normal = "oncall" }
        escalate_after = { high = "30s" }
        [people."Bo@example.org"]
        hours = "Sun 9-17"
        time_zone = "America/New York"
        holidays = ["2027-07-04..2027-07-11"]
        [teams.oncall]
        members = ["oz@example.org"]"#;
    let settings = load(&CONFIG.replace(r#"members = ["ana@example.org"]"#, routing)).unwrap();
    let team = &settings.agents[0].rules.teams[0];
    let hours = team
        .hours
        .values()
        .map(|own| (own.zone.iana_name().unwrap(), own.shifts.len(), own.holidays.len()));
    assert_eq!(hours.collect::<Vec<_>>(), [("Europe/Berlin", 6, 1), ("America/New_York", 1, 2)]);
    let backups = team
        .backups
        .iter()
        .map(|(urgency, backup)| (urgency.as_str(), backup.after.map(|time| time.as_secs())));
    assert_eq!(backups.collect::<Vec<_>>(), [("normal", None), ("high", Some(30))]);
    assert_eq!(team.strategy, handraise_core::rules::strategy::Strategy::RoundRobin);
}

#[test]
fn each_mistake_is_named_with_its_line_and_its_fix() {
    let members = r#"members = ["ana@example.org"]"#;
    let password = r#"password_env = "CARGO_PKG_NAME""#;
    let with_member = |line: &str| (members, format!("{members}\n{line}"));
    let with_section = |section: &str| ("[model]", format!("{section}\n[model]"));
    let instead = |old, new: &str| (old, new.to_owned());
    let mistakes = [
        with_member("timout = '5m'"),
        with_member("colour = 'red'"),
        with_member("timeout = 5"),
        with_member("timeout = '5 moons'"),
        with_member("relay = 'loud'"),
        with_member("tool_name = 'ask the team'"),
        with_member("strategy = 'random'"),
        with_member("hours = 'Mon-Fri 9-17'"),
        with_member("hours = 'Mon-Fri 9-5'"),
        with_member("hours = 'Mon-Fri 9:00-25:00'"),
        with_member("time_zone = 'Europe/Berlinn'"),
        with_member("time_zone = 'lisbon'"),
        with_member("time_zone = '+02:00'"),
        with_member("holidays = ['01/02/2027']"),
        with_member("remind_before = 0"),
        with_member("escalate_to = 'teck'"),
        with_member("escalate_to = { urgent = 'tech' }"),
        with_member("escalate_after = '2m'"),
        with_member(
            "escalate_to = 'two'\n[teams.two]\nmembers = ['a@b']\nescalate_to = { high = 'tech' }",
        ),
        with_section("[people.'anna@example.org']\nhours = '9-17'"),
        with_section("[webhooks.pager]\nurl = 'https://example.org'"),
        with_section(
            "[webhooks.pager]\nurl = 'https://example.org'\nsecret_env = 'CARGO_PKG_NAME'\nevents = ['timeout']",
        ),
        with_section("[xmmp]"),
        with_section("[xmpp]\nserver = 'https://example.org'"),
        with_section("[xmpp]\nca_file = 'missing.pem'"),
        with_section("[store]\nurl = 'mysql://me:hunter2@db/handraise'"),
        with_section("[web]\nlisten = 8080"),
        with_section("[limits]\nopen_queries = 0"),
        with_section("[teams.user]\nmembers = ['a@b']"),
        with_section("[teams.'a b']\nmembers = ['a@b']"),
        with_section(
            "[agents.twin]\njid = 'helpdesk@example.org'\npassword_env = 'CARGO_PKG_NAME'",
        ),
        instead(members, ""),
        instead(members, "members = []"),
        instead(members, "members = 'ana@example.org'"),
        instead(members, "members = ['ana']"),
        instead(r#"["tech"]"#, "['teck']"),
        instead(r#"["tech"]"#, "['tech', 'tech']"),
        instead(password, ""),
        instead(password, "password = 'hunter2'"),
        instead(password, "password_env = 'hunter2!'"),
        instead(password, "password_env = 'HANDRAISE_UNSET'"),
        instead(password, "password_file = 'missing'"),
        instead("\"some-model\"", "some-model"),
        instead("\"some-model\"", "'m'\ntemperature = 7"),
        instead("http://127", "127"),
        instead("[agents.helpdesk]", "[agents]"),
        instead("[teams.tech]", "[[teams.tech]]"),
        instead(password, &format!("{password}\nreview = 'tech'")),
        with_member(members),
        instead(CONFIG, ""),
    ];
    let errors =
        mistakes.map(|(old, new)| load(&CONFIG.replace(old, &new)).err().expect(&new).to_string());
    assert!(errors.iter().all(|error| !error.contains("hunter2")));
    assert_eq!(errors.iter().find(|error| error.contains('\n')), None, "one mistake is one line");
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn a_schema_condition_or_workflow_that_cannot_work_is_refused_with_its_line() {
    let tool = |line: &str| {
        let parameters = "parameters = { type = 'object', properties = { env = { type = 'string' } }, required = ['env'] }";
        let parameters = if line.starts_with("parameters") { "" } else { parameters };
        format!("[tools.deploy]\ndescription = 'd'\ncommand = ['true']\n{parameters}\n{line}\n")
    };
    let approval = |keys: &str| tool(&format!("approval = {{ {keys} }}"));
    let steps = |steps: &str| {
        format!("{}[workflows.post]\ndescription = 'd'\nsteps = [\n{steps}\n]\n", tool(""))
    };
    let sections = [
        tool("parameters = { type = 'string' }"),
        tool("parameters = { type = 'object', properties = { env = { type = 'text' } } }"),
        tool("url = 'http://127.0.0.1/'"),
        tool("").replace("'true'", "'./missing.sh'"),
        approval("by = 'teck'"),
        approval("by = 'tech', quorum = 2"),
        approval("by = 'user', when = 'args.env = 1'"),
        approval("by = 'user', when = 'args.evn == 1'"),
        approval("by = 'user', when = 'env == 1'"),
        approval("by = 'user', when = 'args.env'"),
        approval("by = 'user', template = 'To {evn}?'"),
        approval("by = 'user', confidence = 80"),
        approval("by = 'user', editable = ['evn']"),
        approval("by = 'user', editable = 'no'"),
        steps("{ name = 'a', ask = 'Good?', by = 'user', editable = ['text'] }"),
        steps("{ name = 'a', ask = 'Why?', by = 'user', kind = 'question', editable = false }"),
        "[mcp.files]\n".to_owned(),
        steps(""),
        steps("{ name = 'a' }"),
        steps("{ name = 'a', prompt = 'x' },\n{ name = 'a', prompt = 'y' }"),
        steps("{ name = 'a', prompt = '{b}' },\n{ name = 'b', prompt = 'y' }"),
        steps("{ name = 'a', prompt = 'x', by = 'tech' }"),
        steps("{ name = 'a', tool = 'deplyo' }"),
        steps("{ name = 'a', tool = 'deploy' }"),
        steps("{ name = 'a', tool = 'deploy', arguments = { env = 5 } }"),
        steps("{ name = 'a', ask = 'Good?' }"),
        steps("{ name = 'a', ask = 'Good?', by = 'user', review = 'a' }"),
        steps("{ name = 'a', ask = 'Which?', by = 'user', kind = 'selection' }"),
    ];
    let errors = sections
        .map(|section| load(&format!("{section}{CONFIG}")).err().expect(&section).to_string());
    insta::assert_snapshot!(errors.join("\n"));
}

#[test]
fn an_approval_says_what_can_be_edited_and_by_default_everything_can() {
    use handraise_core::rules::{guard::Editable, workflow::Work};
    let editable = |key: &str| {
        let settings = load(&format!(
            "{CONFIG}tools = ['refund']
            workflows = ['post']
            [tools.refund]
            description = 'd'
            command = ['true']
            parameters = {{ type = 'object', properties = {{ amount = {{}}, note = {{}} }} }}
            approval = {{ by = 'user', {key} }}
            [workflows.post]
            description = 'd'
            steps = [{{ name = 'a', ask = 'Good?', by = 'user', editable = false }}]"
        ));
        let rules = settings.unwrap().agents.remove(0).rules;
        let Work::Gate(gate) = &rules.workflows[0].steps[0].work else { panic!("not a gate") };
        assert_eq!(gate.guard.editable, Editable::Only(Vec::new()));
        rules.tools[0].guard.clone().unwrap().editable
    };
    assert_eq!(editable(""), Editable::Everything);
    assert_eq!(editable("editable = true"), Editable::Everything);
    assert_eq!(editable("editable = false"), Editable::Only(Vec::new()));
    assert_eq!(editable("editable = ['note']"), Editable::Only(vec!["note".to_owned()]));
}

/// Each line that ends in a comment has one mistake.
const MANY_MISTAKES: &str = r#"[agents.helpdesk]
jid = "helpdesk" #
pasword_env = "CARGO_PKG_NAME" #
experts = [
    "tech",
    "slaes", #
]
tools = ["refund", "refnd"] #
workflows = "post" #
picture = "missing.png" #

[model]
base_url = "127.0.0.1:11434" #
name = some-model #
temperature = 7 #

[teams.tech]
members = [
    "ana", #
    "bo@example.org",
]
holidays = [
    2027-01-01,
    "1.1.27", #
    "2027-02-30", #
]
time_zone = "Berlin" #
timeout = 5 #
escalate_to = "oncal" #

[teams.sales] #
colour = "red" #
relay = "quote"
relay = "summary" #

[people."ana@example.org"]
hours = "9-17" #

[tools.refund]
description = "d"
command = ["true"]
env = ["HANDRAISE_UNSET"] #

[tools.refund.approval]
by = "finance" #
confidence = 80 #
quorum = "2" #

[[workflow.post.steps]] #
name = "a"
prompt = "{b}" #

[[workflow.post.steps]]
name = "b"
ask = "Good?"
by = "sales"
review = "c" #

[notices]
askng = "x" #

[store]
url = "mysql://db" #
"#;

#[test]
fn all_mistakes_are_reported_at_once_in_the_order_of_their_lines_and_none_follows_from_another() {
    let text = format!("{MANY_MISTAKES}[workflow.post]\ndescription = 'd'");
    let said = load(&text).err().unwrap().to_string();
    let reported =
        said.lines().skip(1).map(|line| line.split(':').nth(1).unwrap().parse().unwrap());
    let marked = (1..).zip(text.lines()).filter(|(_, line)| line.ends_with('#')).map(|(at, _)| at);
    assert_eq!(reported.collect::<Vec<usize>>(), marked.collect::<Vec<_>>(), "{said}");
    insta::assert_snapshot!(said);
}

#[test]
fn a_bracket_that_is_never_closed_is_one_mistake() {
    let said = load(&CONFIG.replace("org\"]", "org\"")).err().unwrap().to_string();
    assert_eq!(said.lines().count(), 1, "{said}");
}

#[test]
fn hours_around_the_clock_need_no_zone_and_a_member_can_work_on_their_teams_holidays() {
    let members = r#"members = ["ana@example.org"]"#;
    let team = |keys: &str| {
        let keys = format!("members = ['ana@example.org', 'bo@example.org']\n{keys}");
        load(&CONFIG.replace(members, &keys))
            .map(|mut all| all.agents.remove(0).rules.teams.remove(0))
    };
    for hours in ["24/7", "24x7", "daily 00:00-24:00", "daily 06:00-18:00, 18:00-06:00"] {
        assert!(team(&format!("hours = '{hours}'")).unwrap().hours.is_empty(), "{hours}");
    }
    assert!(team("hours = 'Mon-Sat 00:00-24:00'").is_err());
    let holidays = "time_zone = 'UTC'
        holidays = ['2027-12-25', '2027-12-26']
        [people.'bo@example.org']
        works_team_holidays = true
        holidays = ['2027-08-01']";
    let hours = team(holidays).unwrap().hours;
    assert_eq!(hours.values().map(|own| own.holidays.len()).collect::<Vec<_>>(), [2, 1]);
}

#[test]
fn the_rules_can_be_read_without_any_secret() {
    let text = CONFIG.replace("CARGO_PKG_NAME", "HANDRAISE_UNSET")
        + "[webhooks.pager]\nurl = 'https://example.org'\nsecret_env = 'HANDRAISE_UNSET'
        [embeddings]\nname = 'e'\napi_key_env = 'HANDRAISE_UNSET'
        [teams.ops]\nmembers = ['oz@example.org']";
    let config = Config::parse(Source { path: "x".into(), text, is_built: false }, BTreeMap::new());
    let rules = config.unwrap().rules_without_secrets().unwrap().remove(0);
    let has_model = rules.has_model();
    assert_eq!((rules.teams.len(), rules.webhooks.len(), has_model), (2, 1, true));
}

#[test]
fn a_library_for_experts_only_may_not_lie_within_one_that_an_agent_searches() {
    let root = env!("CARGO_MANIFEST_DIR");
    let with_runbooks_in = |folder: &str| {
        let libraries = format!(
            "[documents.handbook]\npath = '{root}/docs'\n[documents.runbooks]\npath = '{root}/{folder}'"
        );
        load(&format!("{CONFIG}documents = ['handbook']\n{libraries}"))
            .err()
            .map(|own| own.to_string())
    };
    assert!(with_runbooks_in("src/../docs/guides").unwrap().contains("is for experts only"));
    assert_eq!(with_runbooks_in("examples"), None);
}

#[test]
fn a_no_break_space_is_named() {
    let mistake = load(&CONFIG.replace("name = ", "name =\u{a0}")).err().unwrap().to_string();
    assert!(mistake.contains("unusual space (U+00A0)"), "{mistake}");
}
