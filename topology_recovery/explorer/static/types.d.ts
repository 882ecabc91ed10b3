// The types that the page's modules share.

/** The keys of the address. Anyone can edit it, so each view checks the values that it reads. */
export interface State {
  release?: string;
  tab?: string;
  /** The settings that differ from the release's, as JSON. */
  choice?: string;

  // Behaviour. Lists are joined by commas.
  /** The types picked for merging. */
  types?: string;
  /** Of the glyphs: statistical or temporal. */
  mode?: string;
  /** The stages picked for comparing or merging. */
  compare?: string;
  /** The stages from left to right. */
  order?: string;
  /** The group in the overview's Sankey diagram. */
  group?: string;
  /** The group in a pattern's Sankey diagram. */
  within?: string;
  pattern?: string;
  /** The stages that a listed pattern must have. */
  has?: string;
  length?: string;
  sort?: string;
  transition?: string;

  // Trajectories
  /** Published or adjusted. */
  features?: string;
  /** A feature, the two ends in posts, and the two ends in its values. */
  brush?: string;

  // Person
  user?: string;
  seed?: string;
  /** The trajectory's turn and tilt, in degrees. */
  angles?: string;
}

/** Null takes a key out of the address. */
export type Changes = { [Key in keyof State]?: string | null };

/** What an element can hold. False, null and undefined add nothing. */
export type Content = Node | string | number | false | null | undefined | Content[];

/** A function is called only when the tooltip shows. */
export type Tip = string | (() => Node);

type Listeners = {
  [Type in keyof HTMLElementEventMap as `on${Type}`]?: (event: HTMLElementEventMap[Type]) => void;
};
type Style = Partial<CSSStyleDeclaration>;
type Value = string | number | boolean | null | undefined;

export type Attributes = Listeners & { style?: Style; tip?: Tip } & {
  [name: string]: Value | Style | ((event: never) => void);
};

export type Point = [x: number, y: number];
export type Range = [low: number, high: number];

/** From a value to a place in a drawing. */
export interface Scale {
  (value: number): number;
  invert(place: number): number;
  ticks: number[];
}
