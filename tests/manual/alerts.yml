# For `promtool test rules`. Each case has series that must raise its alert, beside ones that must not.
rule_files: [../../conf/prometheus-alerts.yml]
tests:
  - name: a broker is down unless its partner has taken over
    interval: 1m
    input_series:
      - { series: 'up{job="ringmq", instance="alone"}', values: 0x5 }
      - { series: 'up{job="ringmq", instance="well"}', values: 1x5 }
      - { series: 'up{job="other", instance="stranger"}', values: 0x5 }
      - { series: 'up{job="ringmq", instance="active", cluster="good"}', values: 1x5 }
      - { series: 'up{job="ringmq", instance="standby", cluster="good"}', values: 0x5 }
      - { series: 'up{job="ringmq", instance="first", cluster="bad"}', values: 0x5 }
      - { series: 'up{job="ringmq", instance="second", cluster="bad"}', values: 0x5 }
    alert_rule_test:
      - alertname: RingmqDown
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, job: ringmq, instance: alone }
            exp_annotations: { summary: alone does not answer. }
          - exp_labels: { severity: critical, cluster: bad }
            exp_annotations: { summary: bad does not answer. }

  - name: one restart is not an alert
    interval: 1m
    input_series:
      - { series: 'ringmq_uptime_seconds{instance="looping"}', values: 500 9 69 8 68 7 }
      - { series: 'ringmq_uptime_seconds{instance="upgraded"}', values: 500 9+60x4 }
    alert_rule_test:
      - alertname: RingmqKeepsRestarting
        eval_time: 5m
        exp_alerts:
          - exp_labels: { severity: warning, instance: looping }
            exp_annotations: { summary: looping has restarted 3 times in half an hour. Its log says why. }

  - name: one full or saturated core is enough
    interval: 1m
    input_series:
      - { series: 'ringmq_core_full{instance="a", core="0"}', values: 0x25 }
      - { series: 'ringmq_core_full{instance="a", core="1"}', values: 1x25 }
      - { series: 'ringmq_core_full{instance="b", core="0"}', values: 0x25 }
      - { series: 'ringmq_core_cpu_seconds_total{instance="a", core="0"}', values: 0+58x25 }
      - { series: 'ringmq_core_cpu_seconds_total{instance="a", core="1"}', values: 0+30x25 }
    alert_rule_test:
      - alertname: RingmqHoldsSendsBack
        eval_time: 2m
        exp_alerts:
          - exp_labels: { severity: critical, instance: a }
            exp_annotations: { summary: "a has no room for persistent messages. Consume, purge or add space." }
      - alertname: RingmqCoreSaturated
        eval_time: 25m
        exp_alerts:
          - exp_labels: { severity: warning, instance: a, core: "0" }
            exp_annotations: { summary: Core 0 of a is saturated. }

  - name: each kind of queue that does not move raises only its own alert
    interval: 1m
    input_series:
      - { series: 'ringmq_destination_messages{type="queue", name="unread"}', values: 5x20 }
      - { series: 'ringmq_destination_consumers{type="queue", name="unread"}', values: 0x20 }
      - { series: 'ringmq_destination_dequeued_total{type="queue", name="unread"}', values: 0x20 }
      - { series: 'ringmq_destination_messages{type="queue", name="stuck"}', values: 5x20 }
      - { series: 'ringmq_destination_consumers{type="queue", name="stuck"}', values: 1x20 }
      - { series: 'ringmq_destination_dequeued_total{type="queue", name="stuck"}', values: 7x20 }
      - { series: 'ringmq_destination_messages{type="queue", name="moving"}', values: 5x20 }
      - { series: 'ringmq_destination_consumers{type="queue", name="moving"}', values: 1x20 }
      - { series: 'ringmq_destination_dequeued_total{type="queue", name="moving"}', values: 0+1x20 }
      - { series: 'ringmq_destination_messages{type="queue", name="empty"}', values: 0x20 }
      - { series: 'ringmq_destination_consumers{type="queue", name="empty"}', values: 0x20 }
      - { series: 'ringmq_destination_messages{type="queue", name="ActiveMQ.DLQ"}', values: 2x20 }
      - { series: 'ringmq_destination_consumers{type="queue", name="ActiveMQ.DLQ"}', values: 0x20 }
      - { series: 'ringmq_destination_messages{type="queue", name="DLQ.orders"}', values: 3x20 }
    alert_rule_test:
      - alertname: RingmqQueueHasNoConsumer
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, type: queue, name: unread }
            exp_annotations: { summary: "Nobody reads unread, which holds 5 messages." }
      - alertname: RingmqQueueStalled
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, type: queue, name: stuck }
            exp_annotations: { summary: The consumers of stuck take nothing. Its page in the console says why. }
      - alertname: RingmqDeadLetters
        eval_time: 20m
        exp_alerts:
          - exp_labels: { severity: warning, type: queue, name: ActiveMQ.DLQ }
            exp_annotations: { summary: ActiveMQ.DLQ holds 2 dead letters. }
          - exp_labels: { severity: warning, type: queue, name: DLQ.orders }
            exp_annotations: { summary: DLQ.orders holds 3 dead letters. }
