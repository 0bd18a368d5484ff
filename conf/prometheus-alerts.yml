# For a scrape job named ringmq. A standby serves no metrics, so give a broker and its standby one `cluster` label.
groups:
  - name: ringmq
    rules:
      - alert: RingmqDown
        expr: |
          max by (cluster) (up{job="ringmq", cluster!=""}) == 0
          or up{job="ringmq", cluster=""} == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ or $labels.cluster $labels.instance }} does not answer."

      - alert: RingmqKeepsRestarting
        expr: resets(ringmq_uptime_seconds[30m]) >= 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has restarted {{ $value }} times in half an hour. Its log says why."

      - alert: RingmqHoldsSendsBack
        expr: max by (instance) (ringmq_core_full) == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} has no room for persistent messages. Consume, purge or add space."

      - alert: RingmqCoreSaturated
        expr: rate(ringmq_core_cpu_seconds_total[5m]) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Core {{ $labels.core }} of {{ $labels.instance }} is saturated."

      - alert: RingmqQueueHasNoConsumer
        expr: |
          ringmq_destination_messages{type="queue", name!~"(.*\\.)?DLQ(\\..*)?"} > 0
          and ringmq_destination_consumers == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Nobody reads {{ $labels.name }}, which holds {{ $value }} messages."

      - alert: RingmqQueueStalled
        expr: |
          ringmq_destination_messages{type="queue"} > 0
          and ringmq_destination_consumers > 0
          and rate(ringmq_destination_dequeued_total[5m]) == 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The consumers of {{ $labels.name }} take nothing. Its page in the console says why."

      - alert: RingmqDeadLetters
        # Not by increase(): the queue's series begins with its first dead letter, which that would miss.
        expr: ringmq_destination_messages{type="queue", name=~"(.*\\.)?DLQ(\\..*)?"} > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.name }} holds {{ $value }} dead letters."
