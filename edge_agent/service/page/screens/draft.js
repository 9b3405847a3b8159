// The signatures of an enrolment that is not yet finished.

import * as api from "../api.js";
import { Failure } from "../till/http.js";

/**
 * @typedef {{customer: string, replace: boolean, add: boolean, only?: api.Modality}} Plan
 * @typedef {api.Preview & {body: Blob, faulted?: boolean}} Reference
 */

export const ADVISED = 5;
export const MOST = 12;

export class Draft {
  /** @type {Reference[]} */
  references = [];
  finished = false;
  #key = crypto.randomUUID();
  #plan;
  #allowTraining;

  /**
   * @param {Plan} plan
   * @param {boolean} allowTraining
   */
  constructor(plan, allowTraining) {
    this.#plan = plan;
    this.#allowTraining = allowTraining;
  }

  get customer() {
    return this.#plan.customer;
  }

  /** What all of them must be, once that is known. @returns {api.Modality | undefined} */
  get modality() {
    return this.#plan.only ?? this.references[0]?.modality;
  }

  /** @param {api.Modality} modality */
  refuseUnless(modality) {
    if (this.modality && this.modality !== modality) throw new Failure(`only_${this.modality}`);
  }

  /** @param {Blob} body */
  async add(body) {
    if (this.references.length >= MOST) throw new Failure("too_many", 0, { most: MOST });
    const preview = await api.preview(body);
    this.refuseUnless(preview.modality);
    this.references.push({ ...preview, body });
  }

  /** @param {(reference: Reference) => unknown} unwanted */
  remove(unwanted) {
    this.references = this.references.filter((reference) => !unwanted(reference));
  }

  /** If it fails, all the references stay, and those at fault are marked. */
  async finish() {
    const { customer, replace, add } = this.#plan;
    const consent = `ticked on the signing page, in ${document.documentElement.lang}`;
    const fields = { customer, replace, add, consent, allow_training: this.#allowTraining };
    const form = new FormData();
    for (const [name, value] of Object.entries(fields)) form.append(name, String(value));
    for (const { body } of this.references) form.append("files", body, "signature");
    try {
      const enrolment = await api.enrol(form, this.#key);
      this.finished = true;
      return enrolment;
    } catch (error) {
      const again = (error instanceof Failure && error.facts.again) || [];
      for (const [at, each] of this.references.entries()) each.faulted = again.includes(at);
      throw error;
    }
  }
}
