use serde_json::json;

use super::java::Java;
use super::{stock, stock_job};
use crate::connect::support::{Job, broken_server, control};

const PRINT: &str = "--output=stock=-";

#[test]
#[ignore = "needs scripts/kafka.sh start"]
fn reads_only_committed_records_however_compressed() {
    let mut java = Java::start();
    let topic = java.create(3);
    for codec in ["gzip", "lz4", "snappy", "zstd"] {
        java.ask(json!({"do": "produce", "topic": topic, "compression": codec, "records": [stock(codec, 1)]}));
    }
    for (ending, records) in
        [("commit", [stock("gzip", 2), stock("lz4", None)]), ("abort", [stock("x", 3), stock("zstd", 3)])]
    {
        java.ask(json!({"do": "produce", "topic": topic, "transaction": ending, "records": records}));
    }
    assert_eq!(stock_job(&topic, "").succeeds(&[&java.brokers, PRINT]), "item,amount\ngzip,2\nsnappy,1\nzstd,1\n");
}

#[test]
#[ignore = "needs scripts/kafka.sh start"]
fn merges_partitions_by_time_and_locates_bad_records() {
    let mut java = Java::start();
    let topic = java.create(3);
    let record = |partition, time, value: &str| json!({"partition": partition, "time": time, "value": value});
    java.produce(
        &topic,
        [record(0, 10, "1"), record(0, 40, "4"), record(2, 20, "2"), record(2, 25, "x"), record(2, 30, "3")],
    );
    let job = Job::new(&format!("CREATE STREAM s (n INT) WITH (KAFKA_TOPIC = '{topic}', VALUE_FORMAT = 'DELIMITED');"));
    job.fails(&[&java.brokers, "--output=s=-"], &format!("{topic}[2]:1"));
    assert_eq!(job.succeeds(&[&java.brokers, "--output=s=-", "--on-error=skip"]), "n\n1\n2\n3\n4\n");
}

#[test]
#[ignore = "needs scripts/kafka.sh start"]
fn stops_when_retention_has_removed_what_is_needed() {
    let mut java = Java::start();
    let topic = java.create(1);
    let job = stock_job(&topic, "");
    let brokers = java.brokers.clone();
    let resumed = [&brokers, PRINT, "--state=state"];
    java.ask(json!({"do": "produce", "topic": topic, "transaction": "commit", "records": [stock("a", 1)]}));
    job.succeeds(&resumed);

    // The record and its transaction's marker are no longer needed by the run that has read them.
    java.produce(&topic, [stock("b", 2)]);
    java.ask(json!({"do": "trim", "topic": topic, "before": 2}));
    assert_eq!(job.succeeds(&resumed), "item,amount\na,1\nb,2\n");
    job.fails(&[&brokers, PRINT], "retention has removed offsets 0 to 1 of partition 0, which a table needs");

    java.produce(&topic, [stock("c", 3), stock("d", 4)]);
    java.ask(json!({"do": "trim", "topic": topic, "before": 4}));
    job.fails(&resumed, "retention has removed offsets 3 to 3 of partition 0, which the resumed run needs");
    job.write("client.properties", "auto.offset.reset=earliest");
    assert_eq!(job.succeeds(&[&brokers, PRINT, "--kafka-config=client.properties"]), "item,amount\nd,4\n");
}

#[test]
#[ignore = "needs scripts/kafka.sh start"]
fn passes_sasl_and_tls_properties_through() {
    let mut java = Java::start();
    let topic = java.create(1);
    java.produce(&topic, [stock("a", 1)]);
    let job = stock_job(&topic, "");
    let brokers = format!("--brokers={}", control("kafka.sh", "secure-address"));
    let flags = [&brokers, PRINT, "--kafka-config=client.properties"];
    let login = "# The test broker\nsecurity.protocol=SASL_SSL\nsasl.mechanism = PLAIN\nsasl.username=millpond\n";
    let trust = format!("ssl.ca.location={}\n", control("kafka.sh", "ca"));

    job.write("client.properties", &format!("{login}{trust}sasl.password=open-sesame\n"));
    assert_eq!(job.succeeds(&flags), "item,amount\na,1\n");
    job.write("client.properties", &format!("{login}{trust}sasl.password=hunter\n"));
    assert!(!job.fails(&flags, "Invalid username or password").contains("hunter"));
    job.write("client.properties", &format!("{login}sasl.password=open-sesame\n"));
    job.fails(&flags, "certificate verify failed");
}

#[test]
#[ignore = "needs scripts/kafka.sh start"]
fn names_a_topic_that_does_not_exist() {
    let java = Java::start();
    assert!(
        stock_job("absent", "").fails(&[&java.brokers, PRINT], "there is no such topic").contains("topic absent on")
    );
}

#[test]
#[ignore = "waits out the retries"]
fn gives_up_on_a_broker_that_is_down() {
    let server = broken_server();
    assert!(stock_job("stock", "").fails(&[&format!("--brokers={server}"), PRINT], "gave up after").contains(&server));
}

#[test]
fn refuses_bad_properties_without_showing_them() {
    let job = stock_job("stock", "");
    let brokers = format!("--brokers={}", broken_server());
    for (properties, refusal) in [
        ("\nsasl.password hunter", "client.properties:2: expected name=value"),
        ("sasl.jaas.config=Module required password=\"hunter\";", "the Kafka property sasl.jaas.config is refused"),
    ] {
        job.write("client.properties", properties);
        assert!(!job.fails(&[&brokers, PRINT, "--kafka-config=client.properties"], refusal).contains("hunter"));
    }
}
