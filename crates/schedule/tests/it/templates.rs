use jiff::Timestamp;
use rowonce_schedule::{Placeholder, Template};

use crate::at;

#[test]
fn times_are_shifted_and_formatted() {
    for (text, expected) in [
        ("plain$20240101", "plain$20240101"),
        ("t${run_date}", "t$20240301"),
        (r#"t_{run_time-1h|"%Y%m%d"}"#, "t_20240229"),
        (r#"{run_time+1.5h|"%H%M"}/{run_time-0.1h|"%T"}"#, "0140/00:04:00"),
        (r#"{run_time+25h5m1.25s|"%F %H:%M:%E3S|%E*S|%E0S"}"#, "2024-03-02 01:15:01.250|01.25|01"),
        (r#"{run_time|"%c %x %X"}"#, "Fri Mar  1 00:10:00 2024 03/01/24 00:10:00"),
        (
            r#"{run_time|"%A %B %h %C %y %E4Y %Q %j %s"}"#,
            "Friday March Mar 20 24 2024 1 061 1709251800",
        ),
        (
            r#"{run_time|"%G %g %V %U %W %u %w %I%p%P %k%l %R%%"}"#,
            "2024 24 09 08 09 5 5 12AMam  012 00:10%",
        ),
        (r#"\{a\}\|\"\n{run_time|"\"\{%d\}"}"#, r#"{a}|"\n"{01}"#),
    ] {
        let template: Template = text.parse().unwrap();
        assert_eq!(template.render(at("2024-03-01T00:10:00Z")), expected);
        assert!(!template.render(Timestamp::MAX).is_empty());
    }
}

#[test]
fn a_bad_placeholder_is_quoted_with_its_rule() {
    for (placeholder, rule) in [
        ("{run_time}", "needs a format"),
        ("{run_time|%Y}", "needs a format"),
        (r#"{run_time|""}"#, "needs a format"),
        ("{run_day}", "is not known"),
        ("{run_date", "never closed"),
        ("}", "closes nothing"),
        (r#"{run_time-1d|"%Y"}"#, "offset"),
        (r#"{run_time -1h|"%Y"}"#, "offset"),
        (r#"{run_time+1m1h|"%Y"}"#, "offset"),
        (r#"{run_time+1e3h|"%Y"}"#, "offset"),
        (r#"{run_time+99999999999999999999h|"%Y"}"#, "offset"),
        (r#"{run_time|"%Z"}"#, "\"%Z\", which is not an element"),
        (r#"{run_time|"%é"}"#, "not an element"),
        (r#"{run_time|"100%"}"#, "%% for a percent sign"),
    ] {
        let text = format!("é_{placeholder}");
        let error = text.parse::<Template>().unwrap_err();
        assert_eq!(&text[error.span()], placeholder);
        let message = error.to_string();
        assert!(message.contains("at character 3") && message.contains(rule), "{message}");
    }
}

#[test]
fn the_caller_fills_variables_and_sees_times() {
    let template = Template::with_variables("/{shop}/{run_date}", &["shop"]).unwrap();
    let text = template.render_with(at("2024-03-01T00:10:00Z"), |placeholder| match placeholder {
        Placeholder::Time(time) => format!("<{time}>"),
        Placeholder::Variable(name) => name.to_uppercase(),
    });
    assert_eq!(text, "/SHOP/<20240301>");
    assert_eq!((template.literal_prefix(), template.is_constant()), ("/", false));
    assert!(r"\{run_date\}".parse::<Template>().unwrap().is_constant());
}
