format_version: 1
title: "GLMA, Table 3: size"
columns: [parameters, gmacs]
profile_size: [256, 256]
rows:
  - {name: "GLMA", overrides: [experiment=glma_table4/full]}
notes:
  - "The paper states no image size for its FLOPs. They are read as multiply-accumulates at 256×256, without the scan."
