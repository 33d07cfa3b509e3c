# Prometheus alerting rules for the controller's /metrics. docs/guides/operate.md has the scrape job.
groups:
  - name: edged-fleet
    rules:
      - alert: EdgedNoController
        expr: absent(edged_controller_leader == 1)
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No controller leads the fleet. Devices keep serving, but nothing rolls out."}
      - alert: EdgedBrokerUnreachable
        expr: edged_controller_broker_connected == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "The controller cannot reach its MQTT broker."}
      - alert: EdgedRolloutHalted
        expr: edged_fleet_rollout_state{state="halted"} == 1
        labels: {severity: warning}
        annotations: {summary: "The rollout of {{ $labels.name }} has halted. 'edgectl rollouts' says why."}
      - alert: EdgedDevicesOffline
        expr: sum(edged_fleet_devices{state="offline"}) / sum(edged_fleet_devices) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of the devices are offline."}
      - alert: EdgedDevicesInTrouble
        expr: edged_fleet_device_alerts{alert=~"throttled|voltage|errors|update|assignment|withdrawn|model|worker|config|storage|disk"} > 0
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} devices have the alert {{ $labels.alert }}. The dashboard lists them first."}
      - alert: EdgedDeviceCloned
        expr: edged_fleet_device_alerts{alert="clone"} > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $value }} identities are each in use on several devices. 'edgectl devices' gives the remedy."}
      - alert: EdgedTelemetryLost
        expr: increase(edged_fleet_samples_total{outcome="missing"}[1h]) > 0 or delta(edged_fleet_spool_dropped_samples[1h]) > 0
        labels: {severity: info}
        annotations: {summary: "Devices have given up samples, after a long outage or on a full disk."}
      - alert: EdgedKeysExpiring
        expr: edged_controller_warnings > 0
        for: 1h
        labels: {severity: warning}
        annotations: {summary: "Signed metadata will soon expire. 'edgectl keys' says what to do."}
