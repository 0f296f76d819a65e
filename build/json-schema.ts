// The schema in plain JSON Schema, for editors and ajv. Where the API server would prune a field, this refuses it.
import { NOTEBOOKS } from '../notebook/names.ts';
import { metadataSchema, NOTEBOOK_DESCRIPTION, specSchema } from '../notebook/schema.ts';

type Schema = Record<string, unknown>;

function plain(openApi: object, withDescriptions: boolean): Schema {
  const { properties, items, additionalProperties, description, nullable: _, ...rest } = openApi as Schema;
  const schema = Object.fromEntries(Object.entries(rest).filter(([keyword]) => !keyword.startsWith('x-')));
  if (withDescriptions) schema.description = description;
  if (rest['x-kubernetes-int-or-string']) schema.type = ['string', 'integer'];
  if (items) schema.items = plain(items, withDescriptions);
  if (additionalProperties) schema.additionalProperties = plain(additionalProperties, withDescriptions);
  if (properties) {
    const members = Object.entries(properties).map(([name, member]) => [name, plain(member, withDescriptions)]);
    Object.assign(schema, { properties: Object.fromEntries(members), additionalProperties: false });
  }
  return schema;
}

function manifest(spec: object): object {
  return {
    type: 'object',
    description: NOTEBOOK_DESCRIPTION,
    required: ['apiVersion', 'kind', 'metadata'],
    properties: {
      apiVersion: { enum: [NOTEBOOKS.apiVersion] },
      kind: { enum: [NOTEBOOKS.kind] },
      metadata: metadataSchema,
      spec,
      status: { description: 'Written by the reconciler, and ignored in a manifest.' },
    },
  };
}

export function editorSchema(): Schema {
  const header = { $schema: 'http://json-schema.org/draft-07/schema#', title: NOTEBOOKS.kind };
  return { ...header, ...plain(manifest(specSchema), true) };
}

/** By the name of each generated file. The envelope is all of a manifest but its spec. */
export function validatorSchemas(): Record<string, Schema> {
  return { spec: plain(specSchema, false), envelope: plain(manifest({}), false) };
}
