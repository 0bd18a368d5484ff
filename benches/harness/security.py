"""What TLS, logins and rights cost."""

from .brokers import Broker
from .figures import CPU, LOGIN_RATE, RATE, RIGHTS_COST
from .speed import record_costs, run_java_client, timed
from .trial import Trial, warm_up


def tls(trial: Trial, broker: Broker) -> None:
    broker.has_tls = True
    warm_up(trial, broker)
    for repeat in range(trial.settings.repeats):
        report = timed(trial, broker, "transient", repeat)
        trial.record(RATE, report["messages_per_second"])
        record_costs(trial, report)


def rights(trial: Trial, broker: Broker) -> None:
    """The two brokers take turns, so that a change in the machine's speed meets both."""
    with trial.fresh_broker() as guarded:
        guarded.is_guarded = True
        broker.start()
        guarded.start()
        for repeat in range(trial.settings.repeats):
            reports = [timed(trial, each, "transient", repeat) for each in (broker, guarded)]
            without_us, with_us = (report["broker"]["cpu_us_per_message"] for report in reports)
            trial.record(RATE, reports[1]["messages_per_second"])
            trial.record(RIGHTS_COST, with_us / without_us)


def connection_per_send(trial: Trial, broker: Broker) -> None:
    """ringmq holds an argon2 hash of the password, and ActiveMQ the password itself."""
    with trial.fresh_broker() as unguarded:
        unguarded.start()
        baseline = run_java_client(trial, unguarded)
    broker.is_guarded = True
    broker.start()
    for without, report in zip(baseline, run_java_client(trial, broker), strict=True):
        trial.record(RATE, report["messages_per_second"])
        trial.record(CPU, report["cpu_us_per_message"])
        trial.record(LOGIN_RATE, report["messages_per_second"] / without["messages_per_second"])
