format_version: 1
title: "ECA-Diff, Table 10: ways to inject context"
columns: [backbone_parameters, ms_per_step]
rows:
  - {name: "Token attention, Mid", overrides: [experiment=eca_table10/token_mid]}
  - {name: "Token attention, Mid + Up 0-1", overrides: [experiment=eca_table10/token_mid_up01]}
  - {name: "Token attention, Mid + Up 0-2", overrides: [experiment=eca_table10/token_mid_up012]}
  - {name: "Token attention, Mid + Up 0-3", overrides: [experiment=eca_table10/token_mid_up0123]}
  - {name: "Spatial attention, Mid", overrides: [experiment=eca_table10/spatial_mid]}
  - {name: "Spatial attention, Mid + Up 0-1", overrides: [experiment=eca_table10/spatial_mid_up01]}
  - {name: "Spatial attention, Mid + Up 0-2", overrides: [experiment=eca_table10/spatial_mid_up012]}
  - {name: "Spatial attention, Mid + Up 0-3", overrides: [experiment=eca_table10/spatial_mid_up0123]}
  - {name: "TCF, Mid", overrides: [experiment=eca_table10/tcf_mid]}
  - {name: "TCF, Mid + Up 0-1", overrides: [experiment=eca_table10/tcf_mid_up01]}
  - {name: "TCF, Mid + Up 0-2", overrides: [experiment=eca_table10/tcf_mid_up012]}
  - {name: "TCF, Mid + Up 0-3", overrides: [experiment=eca_table10/tcf_mid_up0123]}
notes:
  - "The paper has no time for spatial attention past Up 1: it ran out of memory."
