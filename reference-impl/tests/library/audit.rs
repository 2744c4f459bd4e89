use std::fs;

use hostcheck_reference::audit::{AuditEvent, AuditLog, MAX_FILE_BYTES};

/// As release 0.1.0 wrote them. Every later release must read them.
const FORMAT_1: &str = concat!(
    r#"{"format":1,"at":"2026-12-25T12:00:00Z","event":{"kind":"helper_run","admitted":true,"outcome":"resolved","duration_ms":4,"origin":"https://a.test","header_names":["x-key"]}}"#,
    "\n",
    r#"{"format":1,"at":"2026-12-25T12:00:01Z","event":{"kind":"context","issuer":"hostcheck-reference/0.1.0","conditions":["requested"],"status":"granted","identity_version":0,"started_at":"2026-12-25T12:00:00Z","finished_at":"2026-12-25T12:00:01Z"}}"#,
    "\n",
);

fn run_at(origin: String) -> AuditEvent {
    let (outcome, header_names) = ("resolved".into(), Vec::new());
    AuditEvent::HelperRun { admitted: true, outcome, duration_ms: 1, origin, header_names }
}

#[test]
fn format_1_reads_whole_however_it_was_saved() {
    let path = tempfile::tempdir().unwrap();
    let path = path.path().join("audit.jsonl");
    fs::write(&path, format!("\u{feff}{}", FORMAT_1.replace('\n', "\r\n\r\n"))).unwrap();
    let records = AuditLog::new(path).read().unwrap().records;
    let lines = records.iter().map(|record| serde_json::to_string(record).unwrap() + "\n");
    assert_eq!(lines.collect::<String>(), FORMAT_1);
}

#[test]
fn half_a_line_costs_no_other_record() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    fs::write(&path, &FORMAT_1[..FORMAT_1.len() - 40]).unwrap();
    let log = AuditLog::new(&path);
    log.append(run_at("after".into())).unwrap();
    let trail = log.read().unwrap();
    assert_eq!(trail.records.len(), 2);
    assert_eq!(trail.unreadable, [format!("{}:2", path.display())]);
}

#[test]
fn two_writers_lose_nothing_across_a_rotation() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("audit.jsonl");
    let write = || {
        for _ in 0..40 {
            AuditLog::new(&path).append(run_at("o".repeat(20_000))).unwrap();
            // The lock is not fair, so a writer that never rests could starve the other.
            std::thread::sleep(std::time::Duration::from_millis(3));
        }
    };
    std::thread::scope(|threads| drop([threads.spawn(write), threads.spawn(write)]));
    let trail = AuditLog::new(&path).read().unwrap();
    assert_eq!((trail.records.len(), trail.unreadable.len()), (80, 0));
    assert!(folder.path().join("audit.jsonl.1").exists());
}

#[test]
fn a_lock_that_is_never_given_up_is_an_error_and_no_hang() {
    let folder = tempfile::tempdir().unwrap();
    let holder = fs::File::create(folder.path().join("audit.jsonl.lock")).unwrap();
    holder.lock().unwrap();
    let appended = AuditLog::new(folder.path().join("audit.jsonl")).append(run_at("o".into()));
    assert_eq!(appended.unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn nothing_is_deleted_without_a_limit() {
    let folder = tempfile::tempdir().unwrap();
    let log = AuditLog::new(folder.path().join("audit.jsonl"));
    let origins = Vec::from_iter((0..24).map(|number| format!("{number}{}", "o".repeat(600_000))));
    origins.iter().for_each(|origin| log.append(run_at(origin.clone())).unwrap());
    let read = log.read().unwrap().records.into_iter().map(|record| record.event);
    assert!(read.eq(origins.into_iter().map(run_at)));
    assert!(folder.path().join("audit.jsonl.11").exists());
}

#[test]
fn a_limit_keeps_the_log_bounded() {
    let folder = tempfile::tempdir().unwrap();
    let log = AuditLog::new(folder.path().join("audit.jsonl")).keeping(Some(1));
    (0..50).for_each(|_| log.append(run_at("o".repeat(100_000))).unwrap());
    let sizes = fs::read_dir(&folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len());
    assert!(sizes.sum::<u64>() < 2 * (MAX_FILE_BYTES + 101_000));
}
