title: Continual learning
authors: Kiyasseh, Zhu and Clifton
about: >-
  CLOPS learns tasks in turn, and replays the earlier frames that it found easiest and is now least
  sure of. The journal's introduction and Table 1 were available, with the preprint and the code.
  BWT is backward transfer: below zero, earlier tasks were forgotten.
references:
  - >-
    Kiyasseh D, Zhu T, Clifton DA. A clinical deep learning framework for continually learning from
    cardiac signals across diseases, time, modalities, and institutions. Nature Communications 12,
    4221 (2021); and its preprint of 2020.

conditions:
  method:
    - {what: Stored share, setting: continual.storage, value: 0.25}
    - {what: Replayed share, setting: continual.acquisition, value: 0.5}
    - {what: Strategy, setting: continual.methods.clops.strategy, value: ecgflow.learning.continual.clops.Clops}
    - {what: Changes to CLOPS, setting: continual.methods.clops.params, value: {}}
    - {what: Network, setting: continual.methods.clops.network.model, value: ecgflow.models.clops.ClopsNetwork}
    - {what: An optimiser of its own, setting: continual.methods.clops.optimiser}
  class:
    - {what: Data, setting: continual.scenarios.class.source, value: cardiology}
    - {what: Cardiology's patients, setting: records.cardiology, must: reach, value: 313}
    - {what: Limit on patients, setting: continual.scenarios.class.most_patients}
    - {what: Epochs a task, setting: continual.scenarios.class.epochs, must: reach, value: 20}
    - {what: Frames in a step, setting: continual.scenarios.class.optimiser.batch_size, value: 16}
    - {what: Learning rate, setting: continual.scenarios.class.optimiser.learning_rate, value: 0.0001}
    - {what: One output for all pairs, setting: continual.scenarios.class.paired, value: true}
    - {what: Tasks, setting: continual.scenarios.class.tasks.classes,
       value: [[AFIB, AVB_TYPE2], [BIGEMINY, EAR], [IVR, JUNCTIONAL], [NOISE, NSR], [SVT, TRIGEMINY], [VT, WENCKEBACH]]}
  time:
    - {what: Data, setting: continual.scenarios.time.source, value: chapman}
    - &chapman {what: "Chapman's records, at least", setting: records.chapman, must: reach, value: 10000}
    - {what: Limit on patients, setting: continual.scenarios.time.most_patients}
    - {what: Epochs a task, setting: continual.scenarios.time.epochs, must: reach, value: 20}
    - {what: Frames in a step, setting: continual.scenarios.time.optimiser.batch_size, value: 256}
    - {what: Learning rate, setting: continual.scenarios.time.optimiser.learning_rate, value: 0.0001}
    - {what: Terms end before, setting: continual.scenarios.time.tasks.before, value: ["2018-01-16", "2018-02-09", "2018-12-30"]}
  domain:
    - {what: Data, setting: continual.scenarios.domain.source, value: cpsc}
    - {what: Limit on patients, setting: continual.scenarios.domain.most_patients}
    - {what: Epochs a task, setting: continual.scenarios.domain.epochs, must: reach, value: 40}
    - {what: Frames in a step, setting: continual.scenarios.domain.optimiser.batch_size, value: 256}
    - {what: Learning rate, setting: continual.scenarios.domain.optimiser.learning_rate, value: 0.0001}
    - {what: Leads, setting: continual.scenarios.domain.tasks.leads, value: [I, II, III, aVL, aVR, aVF, V1, V2, V3, V4, V5, V6]}
  institute:
    - {what: Data, setting: continual.scenarios.institute.source, value: chapman}
    - *chapman
    - {what: Limit on patients, setting: continual.scenarios.institute.most_patients}
    - {what: Epochs a task, setting: continual.scenarios.institute.epochs, must: reach, value: 60}
    - {what: Frames in a step, setting: continual.scenarios.institute.optimiser.batch_size, value: 256}
    - {what: Learning rate, setting: continual.scenarios.institute.optimiser.learning_rate, value: 0.0001}
    - {what: Tasks, setting: continual.scenarios.institute.tasks.name, value: [chapman, cpsc, ptb-xl]}
  scoring:
    - {what: "The paper scores validation patients, and ours are test patients."}
  transfer:
    - {what: "Our BWT_λ follows the paper's formula; its code leaves out each task's last step."}
  unconfirmed:
    - {what: "The paper's three institutes are inferred from its code."}
  rivals:
    - {what: "The paper's settings for GEM and MIR were not available. Ours share CLOPS's buffer size."}
  twelve-way:
    - {what: "The paper's joint training told twelve classes apart, not pairs."}
  ablated:
    - {what: Ablated scenario, setting: continual.ablations.scenario, value: class}

tables:
  - title: New classes (Class-IL)
    source: &table-1 From the journal's Table 1, with standard deviations.
    where: {experiment: class}
    needs: [method, class]
    remarks: [scoring, transfer, rivals]
    columns: &metrics
      Average AUC: {metric: average_auc}
      BWT: {metric: bwt}
      BWT_t: {metric: bwt_t}
      BWT_λ: {metric: bwt_lambda}
    rows:
      - {title: Joint training, where: {method: joint}, published: [0.701], spread: 0.014, needs: [twelve-way]}
      - {title: Fine-tuning, where: {method: finetune}, published: [0.770, 0.037, -0.076, -0.176], spread: 0.020}
      - {title: GEM, where: {method: gem}, published: [0.544, -0.024, -0.046, -0.175], spread: 0.031}
      - {title: MIR, where: {method: mir}, published: [0.753, 0.009, 0.001, -0.046], spread: 0.014}
      - {title: CLOPS, where: {method: clops}, published: [&clops 0.796, 0.053, 0.018, 0.008], spread: 0.013}
  - title: Later dates (Time-IL)
    source: *table-1
    where: {experiment: time}
    needs: [method, time]
    remarks: [scoring, transfer, rivals]
    columns: *metrics
    rows:
      - {title: Joint training, where: {method: joint}, published: [0.971], spread: 0.006}
      - {title: Fine-tuning, where: {method: finetune}, published: [0.824, -0.020, -0.007, 0.010], spread: 0.004}
      - {title: MIR, where: {method: mir}, published: [0.856, -0.007, -0.003, 0.001], spread: 0.010}
      - {title: CLOPS, where: {method: clops}, published: [0.834, -0.018, -0.007, 0.007], spread: 0.014}
  - title: New leads (Domain-IL)
    source: *table-1
    where: {experiment: domain}
    needs: [method, domain]
    remarks: [scoring, transfer, rivals]
    columns: *metrics
    rows:
      - {title: Joint training, where: {method: joint}, published: [0.730], spread: 0.016}
      - {title: Fine-tuning, where: {method: finetune}, published: [0.687, -0.041, -0.047, -0.070], spread: 0.007}
      - {title: GEM, where: {method: gem}, published: [0.502, -0.025, 0.004, -0.046], spread: 0.012}
      - {title: MIR, where: {method: mir}, published: [0.716, -0.022, -0.013, -0.019], spread: 0.011}
      - {title: CLOPS, where: {method: clops}, published: [0.731, -0.011, -0.020, -0.019], spread: 0.001}
  - title: New institutes (Institute-IL)
    source: *table-1
    where: {experiment: institute}
    needs: [method, institute]
    remarks: [scoring, transfer, rivals, unconfirmed]
    columns: *metrics
    rows:
      - {title: Joint training, where: {method: joint}, published: [0.825], spread: 0.037}
      - {title: Fine-tuning, where: {method: finetune}, published: [0.589, -0.203, -0.097, -0.087], spread: 0.007}
      - {title: MIR, where: {method: mir}, published: [0.631, -0.140, -0.018, -0.036], spread: 0.012}
      - {title: CLOPS, where: {method: clops}, published: [0.664, -0.110, -0.063, -0.049], spread: 0.015}
  - title: Rules for storing and replaying, as average AUC on new classes
    source: From the preprint. b is the stored share, and a the replayed share.
    where: {experiment: class, method: clops, metric: average_auc}
    needs: [method, class, ablated]
    remarks: [scoring]
    columns: {b = a = 0.1: {}, "b = 0.25, a = 0.5": {}, b = a = 1: {}}
    rows:
      - title: CLOPS
        published: [0.758, *clops , 0.832]
        cells: [{variant: highest-b0.1-a0.1}, {variant: highest-b0.25-a0.5}, {variant: highest-b1-a1}]
      - title: Store the hardest
        published: [0.654, 0.789, 0.831]
        cells: [{variant: lowest-b0.1-a0.1}, {variant: lowest-b0.25-a0.5}, {variant: highest-b1-a1}]
      - title: Random storage
        published: [0.796, 0.804, 0.811]
        cells: [{variant: random-storage-b0.1-a0.1}, {variant: random-storage-b0.25-a0.5}, {variant: random-storage-b1-a1}]
      - title: Random acquisition
        published: [0.745, 0.803, 0.830]
        cells: [{variant: random-acquisition-b0.1-a0.1}, {variant: random-acquisition-b0.25-a0.5}, {variant: highest-b1-a1}]
  - title: The order of the classes
    source: From the preprint.
    where: {experiment: class, method: clops}
    needs: [method, class, ablated]
    remarks: [scoring]
    columns: {Average AUC: {metric: average_auc}, BWT: {metric: bwt}}
    rows:
      - {title: Easy to hard, where: {variant: easy-to-hard}, published: [0.744, 0.087]}
      - {title: Hard to easy, where: {variant: hard-to-easy}, published: [0.783, 0.058]}

claims:
  - title: On new classes, CLOPS reaches its published AUC.
    where: &class {experiment: class, method: clops, metric: average_auc}
    needs: [method, class]
    remarks: [scoring]
    checks:
      - {title: Average AUC, must: reach}
  - title: On new classes, fine-tuning forgets.
    where: *class
    needs: [method, class]
    remarks: [transfer]
    checks:
      - {title: BWT_λ, score: {method: finetune, metric: bwt_lambda}, must: undercut}
  - title: On new classes, CLOPS beats fine-tuning.
    where: *class
    needs: [method, class]
    checks:
      - &beats-finetune
        {title: Paired gain in average AUC, minus: {method: finetune}, paired: {method: clops minus finetune}}
  - title: On new classes, CLOPS forgets less than fine-tuning.
    where: *class
    needs: [method, class]
    remarks: [transfer]
    checks:
      - {<<: *beats-finetune, title: Paired gain in BWT_λ, score: {metric: bwt_lambda}}
  - title: On new classes, CLOPS beats GEM and MIR.
    where: *class
    needs: [method, class]
    remarks: [rivals]
    checks:
      - {title: Average AUC minus GEM's, minus: {method: gem}}
      - {title: Average AUC minus MIR's, minus: {method: mir}}
  - title: Storing the hardest frames is worse than storing the easiest.
    where: *class
    needs: [method, class, ablated]
    checks:
      - {title: Paired change in average AUC, score: {variant: lowest-b0.25-a0.5},
         minus: {variant: highest-b0.25-a0.5}, paired: {method: clops minus clops, variant: lowest},
         must: undercut}
  - title: Learning the classes from easy to hard improves backward transfer.
    where: *class
    needs: [method, class, ablated]
    checks:
      - {title: Paired gain in BWT, score: {variant: easy-to-hard, metric: bwt},
         minus: {variant: main}, paired: {method: clops minus clops}}
  - title: On later dates, CLOPS beats fine-tuning.
    where: {<<: *class, experiment: time}
    needs: [method, time]
    checks: [*beats-finetune]
  - title: On new leads, CLOPS beats fine-tuning.
    where: {<<: *class, experiment: domain}
    needs: [method, domain]
    checks: [*beats-finetune]
  - title: On new institutes, CLOPS beats fine-tuning.
    where: {<<: *class, experiment: institute}
    needs: [method, institute]
    remarks: [unconfirmed]
    checks: [*beats-finetune]
