{
 "task": "go-mf",
 "preset": "best",
 "seed": 0,
 "leak_held_out": false,
 "pretrain": {
  "optimizer": "adam",
  "rate": 0.01,
  "weight_decay": 0.0,
  "clip": 10.0,
  "batch": 4096,
  "epochs": 10,
  "min_steps": 0,
  "max_steps": null,
  "schedule": "cosine",
  "milestones": [],
  "patience": null,
  "form": "fad",
  "width": 8,
  "prior_loss": true,
  "text_loss": true,
  "text_weight": 0.1,
  "text_domains": 512,
  "dropout": 0.05,
  "propagate": true,
  "hide_interpro2go": false
 },
 "network": {
  "sequence": true,
  "domains": true,
  "structure": true,
  "modalities": [],
  "taxon": true,
  "signals": true,
  "sequence_noise": 0.5,
  "width": 8,
  "dropout": 0.2,
  "hidden": 8,
  "identity_start": false,
  "domain_table": "tuned",
  "pooling": "residual-attention",
  "position": "box",
  "position_bins": 4,
  "heads": 2,
  "attention_dropout": 0.0
 },
 "structure": {
  "radii": [
   8.0,
   12.0
  ],
  "channels": [
   4,
   8
  ],
  "blocks": 1,
  "kernel_length": 15,
  "kernel_channels": 8,
  "base_width": 32,
  "residue_width": 16,
  "noise": 0.05,
  "dropout": 0.0
 },
 "contrast": {
  "loss": "none",
  "crop": "half",
  "noise": 0.1,
  "weight": 1.0,
  "hinge": 0.5,
  "margin": 0.1
 },
 "train": {
  "optimizer": "adamw",
  "rate": 0.003,
  "weight_decay": 0.05,
  "clip": 10.0,
  "batch": 16,
  "epochs": 10,
  "min_steps": 0,
  "max_steps": null,
  "schedule": "cosine",
  "milestones": [],
  "patience": null,
  "class_weights": false,
  "min_proteins": 3,
  "annotations": true,
  "other_terms": 1000,
  "start_at_frequency": true,
  "members": 1,
  "mixup": true,
  "drop_modality": 0.15,
  "drop_domain": 0.4,
  "drop_taxon": 0.3
 },
 "blend": {
  "sources": [
   "network",
   "priors",
   "neighbours",
   "embeddings",
   "interpro2go"
  ],
  "add": [],
  "method": "stack",
  "stand_ins": true,
  "neighbours": null
 },
 "data": "data",
 "fad": "embeddings",
 "tracking": {
  "enabled": false
 },
 "machine": {
  "precision": "float32",
  "checkpoint_seconds": 0
 }
}
