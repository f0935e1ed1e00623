# An example. The receivers send nothing until you give them a pagerduty_configs, slack_configs
# or the like.
receivers:
  - name: pager
  - name: tickets

route:
  receiver: tickets
  group_by: [alertname, model]
  # Longer than the pager's, so that a cause has time to arrive and silence its symptoms.
  group_wait: 2m
  group_interval: 5m
  repeat_interval: 12h
  routes:
    - matchers: [severity="critical"]
      receiver: pager
      group_wait: 15s
      repeat_interval: 4h

# A cause silences its symptoms. No warning silences a page.
inhibit_rules:
  - source_matchers: ['alertname=~"Conformal(MonitorDown|MonitorStuck|ShadowMonitorDown)"']
    target_matchers: ['alertname=~"Conformal.*"', severity="warning"]
    equal: [instance]

  - source_matchers: [alertname="ConformalMonitorAbsent"]
    target_matchers: ['alertname=~"Conformal.*"', severity="warning"]

  - source_matchers: [alertname="ConformalBrokerUnreachable"]
    target_matchers:
      - alertname=~"Conformal(TopicMissing|Lagging|LabelsStopped|JoinRateFalling|PublishFailing|StaleThresholds)"
    equal: [instance]

  - source_matchers: ['alertname=~"Conformal(TopicMissing|Lagging|OffsetsLost|Evictions)"']
    target_matchers: ['alertname=~"Conformal(LabelsStopped|JoinRateFalling)"']
    equal: [instance]

  - source_matchers: [alertname="ConformalJoinRateFalling"]
    target_matchers: [alertname="ConformalLabelsStopped"]
    equal: [instance]

  - source_matchers: [alertname="ConformalPublishFailing", to!~"rejects_topic|review_topic"]
    target_matchers: [alertname="ConformalStaleThresholds"]
    equal: [instance]

  - source_matchers: [alertname="ConformalPublishFailing", to="review_topic"]
    target_matchers: [alertname="ConformalLabelsStopped"]
    equal: [instance]

  # What is wrong with a whole version need not be told again for each of its groups,
  # segments and classes. The last two have no `group`, so they match too.
  - source_matchers: [group="*", 'alertname=~"Conformal.*"']
    target_matchers: [group!="*"]
    equal: [alertname, model, model_version]

  - source_matchers: ['alertname=~"Conformal(Shadow)?CoverageDecay"', group="*"]
    target_matchers: ['alertname=~"ConformalWeak(Group|Class)"']
    equal: [model, model_version]

  - source_matchers:
      - alertname=~"Conformal(ScoreDrift|ThresholdSaturated|TargetUnreachable)"
      - group="*"
    target_matchers: ['alertname=~"Conformal(SetsGrowing|AbstentionGrowing)"']
    equal: [model, model_version]

  - source_matchers: [alertname="ConformalUnlistedClasses"]
    target_matchers: ['alertname=~"Conformal(ThresholdSaturated|TargetUnreachable|SetsGrowing)"']
    equal: [model, model_version]

  - source_matchers: [alertname="ConformalUnlistedClasses"]
    target_matchers:
      - alertname=~"ConformalVerdict(Broken|Doubtful)"
      - reason=~"under_target|weak_group|weak_class|weak_segment|unrestricted"
    equal: [model, model_version]

  - source_matchers: [alertname="ConformalUninformativeScores"]
    target_matchers: [alertname="ConformalSetsGrowing"]
    equal: [model, model_version]

  # Labels that never miss are a chosen sample too.
  - source_matchers: [alertname="ConformalNoMisses"]
    target_matchers: [alertname="ConformalLabelBias"]
    equal: [model, model_version]

  # The labels of a refused prediction find nothing to join.
  - source_matchers: [alertname="ConformalPredictionsRefused"]
    target_matchers: ['alertname=~"Conformal(JoinRateFalling|LabelsStopped)"']
    equal: [model]

  - source_matchers: [alertname="ConformalVerdictBroken", reason="under_target"]
    target_matchers: [alertname="ConformalVerdictBroken", 'reason=~"weak_(group|class|segment)"']
    equal: [model, model_version]

  - source_matchers: [alertname="ConformalVerdictUnknown", reason="behind"]
    target_matchers: ['alertname=~"Conformal.*"', 'reason=~"no_recent_labels|few_labels"']
    equal: [model, model_version]
